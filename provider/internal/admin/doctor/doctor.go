// Package doctor looks for all that keeps a node from working, and says how to mend each.
// It changes nothing, but for the pod of a probe.
package doctor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
)

// Result is how a check came out.
type Result string

// The results. Only Fail makes the command fail.
const (
	OK   Result = "ok"
	Warn Result = "warn"
	Fail Result = "FAIL"
	Skip Result = "skip"
)

// Finding is what one check found.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
	// YAML is to be applied, where Fix says.
	YAML string `json:"yaml,omitempty"`
}

// Doctor examines one node.
type Doctor struct {
	*install.Site
	// Probe is nil unless a real pod is to be run.
	Probe *Probe
	// Report hears each finding as it is made.
	Report func(Finding)

	node      *corev1.Node
	inventory *inventory.Inventory
	// remote is nil unless it has accepted farnode's credentials.
	remote *cluster.Remote
}

// check reports findings under one name.
type check struct {
	name   string
	report func(Finding)
}

func (d *Doctor) check(name string) check { return check{name, d.Report} }

func (c check) ok(format string, args ...any) {
	c.report(Finding{Check: c.name, Result: OK, Detail: fmt.Sprintf(format, args...)})
}

func (c check) skip(format string, args ...any) {
	c.report(Finding{Check: c.name, Result: Skip, Detail: fmt.Sprintf(format, args...)})
}

func (c check) warn(detail, fix string) {
	c.report(Finding{Check: c.name, Result: Warn, Detail: detail, Fix: fix})
}

func (c check) fail(detail, fix string) {
	c.report(Finding{Check: c.name, Result: Fail, Detail: detail, Fix: fix})
}

// cannot is for a check that doctor's own request kept from being made.
func (c check) cannot(err error) {
	c.warn("not checked: "+err.Error(), "run doctor again, as a user who may do that")
}

// Run makes every check that can be made. Its error says that there is no such node.
func (d *Doctor) Run(ctx context.Context) (err error) {
	if d.node, err = inventory.Node(ctx, d.Host, d.Owner.Node); err != nil {
		return err
	}
	if d.node == nil && d.Installed == nil && d.Handed == nil {
		return fmt.Errorf("the host has no node %q, and no farnode for it in namespace %q; farnode status lists the nodes, and farnode join adds one",
			d.Owner.Node, d.Namespace)
	}
	d.inventory = inventory.New(d.Host)
	d.checkDeployment(ctx)
	d.checkNode()
	d.checkRemote(ctx)
	if d.Guessed {
		d.check("rights, crds").skip("they depend on the config")
	} else {
		d.checkHostRights(ctx)
		d.checkRemoteRights(ctx, d.checkCRDs(ctx))
		d.checkOperators(ctx)
	}
	d.checkCertificate(ctx)
	if d.Probe != nil {
		d.probe(ctx)
	}
	return ctx.Err()
}

// again is the way to apply the installation again, with some flags if that is join.
func (d *Doctor) again(flags string) string {
	if d.Installed != nil && d.Installed.HelmRelease() != "" {
		return "helm upgrade of the release " + d.Installed.HelmRelease()
	}
	return "farnode join " + d.Owner.Node + flags
}
