package render

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/belay/belay/internal/rules/manifest"
)

// Recording holds the results of the template functions that differ from call to call. A fix replays them,
// so that a password which a finished hook has used is still the one in the release's Secret.
// Results are filed by template, function and arguments, so a template that the fix turns on shifts no other's.
type Recording = map[string][]json.RawMessage

// unrepeatable names the template functions whose results are recorded.
var unrepeatable = []string{
	"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle", "now",
	"bcrypt", "htpasswd", "encryptAES", "genPrivateKey", "genCA", "genCAWithKey",
	"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

// recorder stands in for the unrepeatable functions during one rendering.
type recorder struct {
	replay   Recording
	recorded Recording
	// usesStandIns is set for a rendering that is only compared, and never deployed.
	usesStandIns bool
	// template is the outermost one that is running; depth counts those that it includes.
	template string
	depth    int
}

// render renders the chart with the results in replay, as far as they go, and returns all results.
func (r *recorder) render(
	ctx context.Context, templates engine.Engine, loaded *chart.Chart, values common.Values,
) (map[string]string, Recording, error) {
	maps.Copy(templates.CustomTemplateFuncs, r.functions())
	restore := instrument(loaded)
	files, err := templates.RenderWithContext(ctx, loaded, values)
	restore()
	if err != nil {
		// The added calls shift the columns in the message, so the error of the chart as it was written is better.
		if _, originalErr := templates.RenderWithContext(ctx, loaded, values); originalErr != nil {
			return nil, nil, originalErr
		}
		return nil, nil, err
	}
	for key, results := range r.replay { // a later fix may turn a template on again
		if len(results) > len(r.recorded[key]) {
			r.recorded[key] = results
		}
	}
	return files, r.recorded, nil
}

// instrument makes each template announce its start and its end, which Helm's engine does not do. The calls print
// nothing.
func instrument(c *chart.Chart) (restore func()) {
	originals := c.Templates
	c.Templates = nil
	for _, file := range originals {
		c.Templates = append(c.Templates, instrumentFile(c, file))
	}
	var restoreDependencies []func()
	for _, dependency := range c.Dependencies() {
		restoreDependencies = append(restoreDependencies, instrument(dependency))
	}
	return func() {
		c.Templates = originals
		for _, restore := range restoreDependencies {
			restore()
		}
	}
}

func instrumentFile(c *chart.Chart, file *common.File) *common.File {
	isPartial := strings.HasPrefix(path.Base(file.Name), "_")
	endsInBrace := bytes.HasSuffix(file.Data, []byte("{")) // it would run into the braces of the last call
	if isPartial || endsInBrace {
		return file
	}
	data := fmt.Appendf(nil, "{{belayEnter %q}}%s{{belayLeave}}", c.ChartFullPath()+"/"+file.Name, file.Data)
	return &common.File{Name: file.Name, ModTime: file.ModTime, Data: data}
}

func (r *recorder) functions() template.FuncMap {
	functions := template.FuncMap{
		"belayEnter": func(name string) string {
			r.depth++
			if r.depth == 1 {
				r.template = name
			}
			return ""
		},
		"belayLeave": func() string {
			r.depth--
			return ""
		},
	}
	originals := sprig.TxtFuncMap()
	for _, name := range unrepeatable {
		original := reflect.ValueOf(originals[name])
		functions[name] = reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
			return r.call(name, original, args)
		}).Interface()
	}
	return functions
}

// call works by reflection, because sprig does not export the type of its certificates.
func (r *recorder) call(name string, original reflect.Value, args []reflect.Value) []reflect.Value {
	var shown []string
	for _, arg := range args {
		shown = append(shown, fmt.Sprint(arg.Interface()))
	}
	key := manifest.Digest(r.template, name, shown)
	if r.usesStandIns {
		return standIn(name, key, original.Type(), args)
	}
	if results, found := r.replayNext(key, original.Type()); found {
		return results
	}
	results := original.Call(args)
	if encoded, err := json.Marshal(results[0].Interface()); err == nil {
		r.recorded[key] = append(r.recorded[key], encoded)
	}
	return results
}

// replayNext returns what the same call returned in the earlier rendering, if that made as many such calls.
func (r *recorder) replayNext(key string, signature reflect.Type) ([]reflect.Value, bool) {
	next := len(r.recorded[key])
	if next >= len(r.replay[key]) {
		return nil, false
	}
	encoded := r.replay[key][next]
	value := reflect.New(signature.Out(0))
	if err := json.Unmarshal(encoded, value.Interface()); err != nil {
		return nil, false
	}
	r.recorded[key] = append(r.recorded[key], encoded)
	results := []reflect.Value{value.Elem()}
	if signature.NumOut() == 2 { // the second is an error
		results = append(results, reflect.Zero(signature.Out(1)))
	}
	return results, true
}

// standIn gives results that depend only on the call. A text has the form that templates most often count on.
func standIn(name, key string, signature reflect.Type, args []reflect.Value) (results []reflect.Value) {
	for out := range signature.Outs() {
		results = append(results, reflect.Zero(out))
	}
	switch {
	case signature.Out(0).Kind() != reflect.String:
	case name == "uuidv4":
		results[0] = reflect.ValueOf("00000000-0000-4000-8000-000000000000")
	case name == "randBytes":
		results[0] = reflect.ValueOf(base64.StdEncoding.EncodeToString(make([]byte, args[0].Int())))
	case strings.HasPrefix(name, "rand"):
		results[0] = reflect.ValueOf(strings.Repeat("1", int(args[0].Int())))
	default:
		results[0] = reflect.ValueOf(key)
	}
	return results
}
