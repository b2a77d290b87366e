package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
)

// atOnce is the wait before a pass that is to follow immediately.
const atOnce = 50 * time.Millisecond

// errChanged means that a pass has been overtaken by a change to its resource, and has done nothing.
var errChanged = errors.New("the resource has changed meanwhile")

// pass is one look at one resource. It may wait for a plan, but never for a download or for a run to finish.
type pass struct {
	*reconciler
	br   *v1alpha1.BelayRelease
	key  resource.Key
	memo *memo
	now  time.Time
	// status is the one to write. A pass sets what it remembers there, and its report gives the rest.
	status *v1alpha1.Status

	keeper resource.Keeper
	// invalid is why the spec's options cannot be used, or nil.
	invalid error
	found   converge.Found
	// sensitive are the input's texts from Secrets, which an adopted revision has no journal to keep.
	sensitive []string
	// isFetching is set if the chart is still being downloaded.
	isFetching bool
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	select {
	case <-r.working:
	case <-ctx.Done():
		return reconcile.Result{}, fmt.Errorf("waiting for Temporal: %w", ctx.Err())
	}
	key := request.NamespacedName
	ctx = logs.Into(ctx, r.config.Logger.With("release", key.Name, "namespace", key.Namespace))
	br := &v1alpha1.BelayRelease{}
	if err := r.cached.Get(ctx, key, br); err != nil {
		r.forget(key)
		return reconcile.Result{}, kubeclient.IgnoreNotFound(err)
	}
	p := &pass{reconciler: r, br: br, key: key, now: time.Now(), status: br.Status.DeepCopy()}
	p.memo = r.memoOf(br, p.now)
	if br.ResourceVersion == p.memo.replacedVersion {
		return reconcile.Result{RequeueAfter: atOnce}, nil
	}
	if br.Status.ObservedGeneration < 0 { // an annotation that comes with the resource has been dealt with before
		p.takeRedeploy()
	}
	found := p.act(ctx)
	if !found.keepsSlot {
		r.slots.release(key)
	}
	if !found.keepsBackoff {
		p.memo.troubledSince = time.Time{}
	}
	err := p.publish(ctx, found)
	p.memo.isFetching.Store(p.isFetching)
	p.memo.isFrozen.Store(resource.IsFrozen(p.found))
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: atOnce}, nil
	}
	if err = kubeclient.IgnoreNotFound(err); err != nil {
		logs.Dropped(ctx, "writing the status", err)
		return reconcile.Result{RequeueAfter: followEvery}, nil
	}
	return reconcile.Result{RequeueAfter: found.again}, nil
}

// act does what is due, and says how the release then stands.
func (p *pass) act(ctx context.Context) report {
	isDeleted := p.br.DeletionTimestamp != nil
	wantsUninstall, err := p.wantsUninstall(ctx)
	if err != nil {
		return p.failed(err)
	}
	if isDeleted && !wantsUninstall {
		return p.letGo(ctx)
	}
	if err := p.setFinalizer(ctx, wantsUninstall); err != nil {
		return p.failed(err)
	}
	if err := p.connect(ctx); err != nil {
		return p.failed(err)
	}
	if err := p.lookAndAttend(ctx); err != nil {
		return p.failed(err)
	}
	p.noteStarted()
	switch {
	case p.br.Spec.Suspend:
		return p.suspended()
	case p.found.Seen.Phase.Moving():
		p.takeRedeploy()
		return p.underWay(ctx)
	case isDeleted:
		return p.uninstall(ctx)
	}
	found := p.deploy(ctx)
	if found.phase == v1alpha1.Refused && resource.IsOnlyProposed(p.found) {
		return p.withdrawProposal(ctx)
	}
	return found
}

// connect makes the keeper, and watches what the resource refers to. Both act as its service account.
func (p *pass) connect(ctx context.Context) error {
	account := string(p.br.Spec.ServiceAccountName)
	cluster, err := p.as(p.br.Namespace, account)
	if err != nil {
		return err
	}
	controller := runs.Controller{Cluster: cluster, Temporal: connection.Established(p.conn), Account: account}
	by := run.Person{Name: kube.ServiceAccountUser(p.br.Namespace, account), Confirmed: true}
	p.keeper, p.invalid = resource.NewKeeper(p.br, controller, by)
	p.keeper.StillWanted = p.stillWanted
	p.watches.subscribe(p.key, cluster, subscriptionsOf(ctx, cluster, p.br))
	return nil
}

// stillWanted asks the API server itself, so that a cache that is behind never starts an older input.
func (p *pass) stillWanted(ctx context.Context) error {
	var live v1alpha1.BelayRelease
	if err := p.live.Get(ctx, p.key, &live); kubeclient.IgnoreNotFound(err) != nil {
		return err
	}
	if live.UID != p.br.UID || live.Generation != p.br.Generation {
		return errChanged
	}
	return nil
}

func (p *pass) look(ctx context.Context) (err error) {
	p.found, err = p.keeper.Look(ctx)
	return err
}

// lookAndAttend finds the release's newest run. If that is the controller's, it is kept going, and gets the decisions
// that people have left for it.
func (p *pass) lookAndAttend(ctx context.Context) error {
	if err := p.look(ctx); err != nil {
		return err
	}
	j := p.found.Journal
	// A person may take the run of a suspended resource to their own machine.
	if j == nil || j.State.Lease.Account == "" && (p.found.Seen.File == "" || p.br.Spec.Suspend) {
		return nil
	}
	if err := p.keeper.Runs.Attend(ctx, j); err != nil {
		return err
	}
	if j.State.Phase.Held() && len(j.Inbox) > 0 || j.PendingSuccessor() != nil {
		return p.look(ctx)
	}
	return nil
}

// takeRedeploy notes that a person's request for the input has been dealt with.
func (p *pass) takeRedeploy() {
	p.status.LastRedeploy = cmp.Or(p.memo.request.redeploy, p.status.LastRedeploy)
}

// publish writes the status and emits an Event, each only if there is something new to say.
func (p *pass) publish(ctx context.Context, found report) error {
	if found.phase == "" {
		return nil
	}
	old := p.br.DeepCopy()
	p.br.Status = found.status(*p.status, p.br.Generation, p.now)
	if equality.Semantic.DeepEqual(old.Status, p.br.Status) {
		return nil
	}
	patch := kubeclient.MergeFromWithOptions(old, kubeclient.MergeFromWithOptimisticLock{})
	if err := p.cached.Status().Patch(ctx, p.br, patch); err != nil {
		return err
	}
	if p.br.ResourceVersion != old.ResourceVersion {
		p.memo.replacedVersion = old.ResourceVersion
	}
	for _, news := range newsIn(old.Status, p.br.Status) {
		p.emit(news.isWarning, news.reason, news.message)
	}
	return nil
}

func (p *pass) emit(isWarning bool, reason, message string) {
	const longest = 900 // the API server takes 1,024 bytes
	kind := core.EventTypeNormal
	if isWarning {
		kind = core.EventTypeWarning
	}
	p.recorder.Eventf(p.br, nil, kind, reason, "Reconcile", "%s", text.Cap(message, longest))
}
