package starter

import (
	"context"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/fleets"
	"github.com/belay/belay/release"
)

// FleetOptions are what a fleet file leaves to its caller.
type FleetOptions struct {
	// Namespace is for the targets to which the file gives none. The default is that of each one's context.
	Namespace string
	// Fetch has the logins for the file's source.
	Fetch release.Fetch
	// Notify is told of the fleet's gates, new causes and ending. Workers of an external Temporal use their own.
	Notify release.Webhook
	// OnlyAtHome leaves only the fleets whose journals are in the Config's cluster. Every argument is then a name, and
	// means the fleet that is at home in Namespace.
	OnlyAtHome bool
}

// Fleets acts on fleets. It is safe for concurrent use.
// Wherever a method takes fileOrName, a file only names the fleet and its home. An approval must also be
// for that very file.
// A name is looked for where this machine last knew the fleet to be, and in the cluster that the Config leads to.
type Fleets struct{ client *fleets.Client }

// NewFleets sends no request and starts nothing. It needs a kubeconfig only for targets that are reached by context.
func NewFleets(config Config, options FleetOptions) *Fleets {
	return &Fleets{fleets.New(fleets.Config{
		Target:     config.target(),
		Temporal:   config.connector(),
		Loader:     config.loader(),
		Fetch:      options.Fetch,
		Namespace:  options.Namespace,
		Notify:     options.Notify,
		OnlyAtHome: options.OnlyAtHome,
		Via:        config.Via,
	})}
}

// OnBehalfOf is as [Client.OnBehalfOf].
func (f *Fleets) OnBehalfOf(person string) *Fleets {
	acting := *f.client
	acting.Person = person
	return &Fleets{&acting}
}

// Close releases the connection to Temporal. Rollouts continue.
func (f *Fleets) Close() { f.client.Temporal.Close() }

// Apply rolls a fleet file out. It is safe to repeat: members that have the file's input are left alone.
func (f *Fleets) Apply(ctx context.Context, file string, limits release.Limits) (*Rollout, error) {
	if err := limits.Validate(); err != nil {
		return nil, &RefusedError{err.Error()}
	}
	return wrapRollout(f.client.Apply(ctx, file, limits))
}

// Plan is the fleet as Apply would begin it, with waves and diffs. It changes nothing and starts no engine.
func (f *Fleets) Plan(ctx context.Context, file string) (release.FleetStatus, error) {
	status, err := f.client.Plan(ctx, file)
	return status, translate(err)
}

// Status says how each member stands, and groups the held ones by cause. At a gate it has the wave's diffs.
// It starts no engine.
func (f *Fleets) Status(ctx context.Context, fileOrName string) (release.FleetStatus, error) {
	status, err := f.client.Status(ctx, fileOrName)
	return status, translate(err)
}

// List has the latest rollout of each fleet that is at home in a namespace, or in any for [AllNamespaces].
func (f *Fleets) List(ctx context.Context, namespace string) ([]release.FleetRollout, error) {
	if namespace == AllNamespaces {
		namespace = ""
	}
	rows, err := f.client.List(ctx, namespace)
	return rows, translate(err)
}

// History lists a fleet's last rollouts with their decisions, oldest first.
func (f *Fleets) History(ctx context.Context, fileOrName string) ([]release.FleetRollout, error) {
	rows, err := f.client.History(ctx, fileOrName)
	return rows, translate(err)
}

// Decide makes a decision for a whole fleet, or for the members that the answer chooses. A fix has its values in the
// answer. An approval is for the gate that the answer's Hold names, or else for the one that is open now.
func (f *Fleets) Decide(
	ctx context.Context, fileOrName string, action release.Action, answer release.FleetAnswer,
) (*Rollout, error) {
	return wrapRollout(f.client.Decide(ctx, fileOrName, fleet.Command{Action: action, FleetAnswer: answer}))
}

// PlanFix says what a fix would change on the members of its first wave. It writes nothing and starts no engine.
func (f *Fleets) PlanFix(
	ctx context.Context, fileOrName string, answer release.FleetAnswer,
) ([]release.FleetDiff, error) {
	diffs, err := f.client.PlanFix(ctx, fileOrName, fleet.Command{Action: release.ActionFix, FleetAnswer: answer})
	return diffs, translate(err)
}

// UI is as [Client.UI], for a fleet's own workflow.
func (f *Fleets) UI(ctx context.Context, fileOrName string) (string, error) {
	address, err := f.client.UI(ctx, fileOrName)
	return address, translate(err)
}

// Interrupt pauses a fleet because its caller is going away, as a cancelled pipeline is. Unlike a person's pause, the
// next Apply ends it.
func (f *Fleets) Interrupt(ctx context.Context, fileOrName, reason string) (*Rollout, error) {
	command := fleet.Command{Action: release.ActionPause, Interrupted: true}
	command.Reason = reason
	return wrapRollout(f.client.Decide(ctx, fileOrName, command))
}

// Rollout is a fleet on its way.
type Rollout struct{ rollout *fleets.Rollout }

func wrapRollout(r *fleets.Rollout, err error) (*Rollout, error) {
	if err != nil {
		return nil, translate(err)
	}
	return &Rollout{r}, nil
}

// Wait returns the status once the fleet is no longer running. Cancelling ctx only stops the waiting.
// A fix that its whole first wave refuses is taken back, and gives a [*RefusedError].
// If another file is applied meanwhile, the error is [ErrOutdated].
func (r *Rollout) Wait(ctx context.Context) (release.FleetStatus, error) {
	return r.Follow(ctx, func(release.FleetStatus) bool { return true })
}

// Follow is Wait, and passes each status on the way to each. It returns early if each returns false.
func (r *Rollout) Follow(ctx context.Context, each func(release.FleetStatus) bool) (release.FleetStatus, error) {
	status, err := r.rollout.Follow(ctx, each)
	return status, translate(err)
}
