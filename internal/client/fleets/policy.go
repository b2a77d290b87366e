package fleets

import (
	"context"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/conventions"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/logs"
)

// policyOf reads that of the fleet's home. A fleet on an external Temporal has none, and goes by the caller's cluster
// if there is one that answers.
func (c *Client) policyOf(ctx context.Context, found known) (run.Policy, error) {
	if found.home != nil && found.homeTrouble == "" {
		policy, err := conventions.LoadPolicy(ctx, found.home.cluster)
		return policy.ForRuns(), err
	}
	cluster := c.clusterForNoHome()
	if cluster == nil {
		return run.Policy{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, whoamiTimeout)
	defer cancel()
	policy, err := conventions.LoadForApproval(ctx, cluster)
	logs.Dropped(ctx, "reading the cluster's policy", err)
	return policy, nil
}

// clusterForNoHome is the caller's own with an external Temporal, or else nil.
func (c *Client) clusterForNoHome() *kube.Cluster {
	if !c.isExternal {
		return nil
	}
	cluster, _ := c.cluster("") // such a fleet needs no kubeconfig
	return cluster
}

// checkApprover goes by the policy as it is now. The fleet itself knows only the one that it was applied under.
func (c *Client) checkApprover(ctx context.Context, found known, command fleet.Command) error {
	if command.Hold == "" {
		return nil
	}
	policy, err := c.policyOf(ctx, found)
	if err != nil {
		return err
	}
	policy.NotBySelf = policy.NotBySelf || found.state.Policy.NotBySelf
	approver := run.Person{Name: command.By, Confirmed: command.Confirmed}
	if err := policy.AdmitApproval(approver, found.state.Authors()); err != nil {
		return refused(string(command.Action), err.Error())
	}
	return nil
}
