package upgrade

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/belay/belay/internal/rules/run"
)

// InterceptWorkflow notices a history of an earlier version.
func (u *Upgrader) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	return &inbound{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, upgrader: u}
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	upgrader *Upgrader
}

func (i *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	base := interceptor.WorkflowOutboundInterceptorBase{Next: next}
	return i.Next.Init(&outbound{WorkflowOutboundInterceptorBase: base, upgrader: i.upgrader})
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	upgrader *Upgrader
}

// GetVersion fails the workflow task as Temporal's own does, so the replacement is no part of any history.
func (o *outbound) GetVersion(ctx workflow.Context, id string, oldest, newest workflow.Version) workflow.Version {
	version := o.Next.GetVersion(ctx, id, workflow.DefaultVersion, newest)
	if version < oldest {
		info := workflow.GetInfo(ctx)
		go o.upgrader.replace(info.WorkflowType.Name, info.WorkflowExecution.ID, info.WorkflowExecution.RunID)
		panic("an earlier Belay has started this execution; a new one replaces it, and continues from the stored state")
	}
	return version
}

// InterceptActivity notices a step that an execution of another version has asked for.
func (u *Upgrader) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &step{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}, upgrader: u}
}

type step struct {
	interceptor.ActivityInboundInterceptorBase
	upgrader *Upgrader
}

func (s *step) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	result, err := s.Next.ExecuteActivity(ctx, in)
	if errors.Is(err, run.ErrOtherVersion) {
		asker := activity.GetInfo(ctx).WorkflowExecution
		go s.upgrader.replace(run.Workflow, asker.ID, asker.RunID)
	}
	return result, err
}
