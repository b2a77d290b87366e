package health

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostCost bounds one evaluation, as the API server bounds those of its own rules.
const mostCost = 1_000_000

// variables are an object's usual fields. self is the whole of it. conditions and reasons are by a condition's type.
var variables = []string{"apiVersion", "kind", "metadata", "spec", "status", "data", "self", "conditions", "reasons"}

// environment has the libraries that Flux gives its expressions, and that for lists.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(), ext.Strings(), ext.Sets(), ext.Encoders(),
		ext.Lists(),
	}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return cel.NewEnv(options...)
})

// Rules are the rules of one run, the first in force first.
type Rules struct{ all []*rule }

type rule struct {
	release.ReadinessRule
	// These are as in Shipped.
	mayStayUnwritten, ignoresGeneration bool
	// compiled is done when the rule is first needed, since most runs need none of the shipped ones.
	compiled func() (programs, error)
}

// programs has nil for an expression that the rule does not have.
type programs struct{ inProgress, failed, failing, current, message cel.Program }

func newRule(given release.ReadinessRule) *rule {
	return &rule{ReadinessRule: given, compiled: sync.OnceValues(func() (programs, error) {
		compiled, _, err := compile(given)
		return compiled, err
	})}
}

// With is the given rules, and then Belay's own.
func With(given ...release.ReadinessRule) *Rules {
	rules := &Rules{}
	for _, one := range given {
		rules.all = append(rules.all, newRule(one))
	}
	rules.all = append(rules.all, shippedRules()...)
	return rules
}

// Check says which field of a rule is wrong, and how.
func Check(given release.ReadinessRule) (field string, _ error) {
	ref := object.Ref{APIVersion: given.APIVersion, Kind: given.Kind}
	switch {
	case !strings.Contains(given.APIVersion, "/"):
		return "apiVersion", errors.New("a rule needs the apiVersion of a custom resource, such as cert-manager.io/v1")
	case given.Kind == "":
		return "kind", errors.New("a rule needs a kind, or * for all of the group")
	case !IsCustom(ref):
		return "apiVersion", fmt.Errorf("rules are for custom resources, and %s is built in", given.APIVersion)
	case strings.TrimSpace(given.Current) == "":
		return "current", errors.New("a rule needs current, which says when the resource is ready")
	}
	_, field, err := compile(given)
	return field, err
}

// builtInGroups have a dot in their name, as custom ones do, and kinds that are waited for.
var builtInGroups = []string{
	"apiextensions.k8s.io", "apiregistration.k8s.io", "certificates.k8s.io", "flowcontrol.apiserver.k8s.io",
	"resource.k8s.io",
}

// IsCustom reports whether the object is one for this package to read.
func IsCustom(ref object.Ref) bool {
	group := ref.Key().Group
	return strings.ContainsAny(group, ".*") && !slices.Contains(builtInGroups, group) && !ref.IsPassive()
}

func compile(given release.ReadinessRule) (compiled programs, field string, _ error) {
	for _, part := range []struct {
		field, source string
		gives         *cel.Type
		into          *cel.Program
	}{
		{"inProgress", given.InProgress, cel.BoolType, &compiled.inProgress},
		{"failed", given.Failed, cel.BoolType, &compiled.failed},
		{"failing", given.Failing, cel.BoolType, &compiled.failing},
		{"current", given.Current, cel.BoolType, &compiled.current},
		{"message", given.Message, cel.StringType, &compiled.message},
	} {
		program, err := compileOne(part.source, part.gives)
		if err != nil {
			return programs{}, part.field, fmt.Errorf("%s is not a valid expression: %w", part.field, err)
		}
		*part.into = program
	}
	return compiled, "", nil
}

func compileOne(source string, gives *cel.Type) (cel.Program, error) {
	if strings.TrimSpace(source) == "" {
		return nil, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	if got := ast.OutputType(); !got.IsExactType(gives) && !got.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives %s, and must give %s", got, gives)
	}
	return env.Program(ast, cel.CostLimit(mostCost))
}

func (r *Rules) find(o manifest.Object) *rule {
	if r == nil {
		return nil
	}
	for _, candidate := range r.all {
		if IsFor(candidate.ReadinessRule, o) {
			return candidate
		}
	}
	return nil
}

// IsFor reports whether the rule is for the object's kind.
func IsFor(given release.ReadinessRule, o manifest.Object) bool {
	group, _, _ := strings.Cut(given.APIVersion, "/")
	sameGroup, _ := path.Match(group, o.GroupVersionKind().Group) // a malformed pattern matches nothing
	sameKind, _ := path.Match(strings.ToLower(given.Kind), strings.ToLower(o.GetKind()))
	return sameGroup && sameKind
}

func (r *rule) read(o manifest.Object) Reading {
	compiled, err := r.compiled()
	if err != nil {
		return Reading{State: BadRule, Message: err.Error()}
	}
	if r.mayStayUnwritten && !HasStatus(o) {
		return Reading{State: Unwritten, Expected: true}
	}
	input := inputOf(o)
	for _, part := range []struct {
		field   string
		program cel.Program
		state   State
	}{
		{"inProgress", compiled.inProgress, InProgress},
		{"failed", compiled.failed, Failed},
		{"failing", compiled.failing, Failing},
		{"current", compiled.current, Ready},
	} {
		isTrue, err := evaluate[bool](part.program, input)
		if err != nil {
			return Reading{State: BadRule, Message: fmt.Sprintf("%s cannot be evaluated: %v", part.field, err)}
		}
		if isTrue {
			return r.explained(part.state, o, compiled.message, input)
		}
	}
	return r.explained(InProgress, o, compiled.message, input)
}

// explained gives a rule's result its reason: the rule's own, or else the general reader's.
func (r *rule) explained(state State, o manifest.Object, message cel.Program, input map[string]any) Reading {
	if state == Ready {
		return Reading{State: Ready}
	}
	said, _ := evaluate[string](message, input) // the result stands without it
	general := readGenerally(o)
	switch {
	case said != "":
	case general.Holds():
		said = general.Message
	case !HasStatus(o):
		said = "its controller has written no status yet"
	case state == Failed:
		said = explained("its rule says that it has failed", manifest.Map(o.Object, "status"))
	case state == Failing:
		said = explained("its rule says that it is failing", manifest.Map(o.Object, "status"))
	default:
		said = "its status does not meet its rule yet: " + text.Line(r.Current, 200)
	}
	return Reading{State: state, Message: said}
}

func inputOf(o manifest.Object) map[string]any {
	statuses, reasons := map[string]string{}, map[string]string{}
	for _, c := range conditionsOf(o) {
		if !c.stale {
			statuses[c.name] = c.status
			reasons[c.name] = c.reason
		}
	}
	empty := map[string]any{}
	input := map[string]any{"spec": empty, "status": empty, "data": empty}
	maps.Copy(input, o.Object)
	if input["status"] == nil {
		input["status"] = empty
	}
	input["self"] = o.Object
	input["conditions"] = statuses
	input["reasons"] = reasons
	return input
}

// evaluate gives the zero value for a nil program, and for one that asks for something which is not there yet.
func evaluate[T bool | string](program cel.Program, input map[string]any) (T, error) {
	var zero T
	if program == nil {
		return zero, nil
	}
	result, _, err := program.Eval(input)
	if err != nil && isAboutAbsence(err) {
		return zero, nil
	}
	if err != nil {
		return zero, err
	}
	value, ok := result.Value().(T)
	if !ok {
		return zero, fmt.Errorf("it gives %s, and must give %T", result.Type().TypeName(), zero)
	}
	return value, nil
}

// isAboutAbsence goes by the text, since CEL's errors have no types.
func isAboutAbsence(err error) bool {
	phrases := []string{"no such key", "no such attribute", "index out of", "null_type", "types.Null"}
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}
