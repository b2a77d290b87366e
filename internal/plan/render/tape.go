package render

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/belay/belay/internal/rules/manifest"
)

// Tape holds the results of the template functions that differ from call to call. A fix replays them,
// so that a password which a finished hook has used is still the one in the release's Secret.
// Results are filed by template, function and arguments, so a template that the fix turns on shifts no other's.
type Tape = map[string][]json.RawMessage

const unrepeatable = `randAlphaNum randAlpha randAscii randNumeric randBytes randInt uuidv4 shuffle now bcrypt htpasswd encryptAES
	genPrivateKey genCA genCAWithKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey`

type recorder struct {
	replay, recorded Tape
	// template is the outermost one that is running; depth counts those that it includes.
	template string
	depth    int
}

func renderTaped(ctx context.Context, templates engine.Engine, loaded *chart.Chart, values common.Values, replay Tape) (map[string]string, Tape, error) {
	r := &recorder{replay: replay, recorded: Tape{}}
	maps.Copy(templates.CustomTemplateFuncs, r.functions())
	restore := bracket(loaded)
	files, err := templates.RenderWithContext(ctx, loaded, values)
	restore()
	if err != nil { // the brackets would shift the columns in the message
		if _, plain := templates.RenderWithContext(ctx, loaded, values); plain != nil {
			err = plain
		}
		return nil, nil, err
	}
	for key, results := range replay { // a later fix may turn a template on again
		if len(results) > len(r.recorded[key]) {
			r.recorded[key] = results
		}
	}
	return files, r.recorded, nil
}

// bracket makes each template announce its start and its end, which Helm's engine does not do. The calls print nothing.
func bracket(c *chart.Chart) (restore func()) {
	originals := c.Templates
	c.Templates = nil
	for _, file := range originals {
		data := file.Data
		if base := file.Name[strings.LastIndex(file.Name, "/")+1:]; !strings.HasPrefix(base, "_") {
			data = fmt.Appendf(nil, "{{belayEnter %q}}%s{{belayLeave}}", c.ChartFullPath()+"/"+file.Name, data)
			if strings.HasSuffix(string(file.Data), "{") { // it would run into the bracket
				data = file.Data
			}
		}
		c.Templates = append(c.Templates, &common.File{Name: file.Name, ModTime: file.ModTime, Data: data})
	}
	var inner []func()
	for _, dependency := range c.Dependencies() {
		inner = append(inner, bracket(dependency))
	}
	return func() {
		c.Templates = originals
		for _, restore := range inner {
			restore()
		}
	}
}

func (r *recorder) functions() template.FuncMap {
	functions := template.FuncMap{
		"belayEnter": func(name string) string {
			if r.depth++; r.depth == 1 {
				r.template = name
			}
			return ""
		},
		"belayLeave": func() string { r.depth--; return "" },
	}
	originals := sprig.TxtFuncMap()
	for name := range strings.FieldsSeq(unrepeatable) {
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
	signature := original.Type()
	if earlier, n := r.replay[key], len(r.recorded[key]); n < len(earlier) {
		if value := reflect.New(signature.Out(0)); json.Unmarshal(earlier[n], value.Interface()) == nil {
			r.recorded[key] = append(r.recorded[key], earlier[n])
			if signature.NumOut() == 2 {
				return []reflect.Value{value.Elem(), reflect.Zero(signature.Out(1))}
			}
			return []reflect.Value{value.Elem()}
		}
	}
	results := original.Call(args)
	if encoded, err := json.Marshal(results[0].Interface()); err == nil {
		r.recorded[key] = append(r.recorded[key], encoded)
	}
	return results
}
