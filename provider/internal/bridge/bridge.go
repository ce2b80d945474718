// Package bridge puts the parts together: one process between one host and one remote.
//
// The clients, the servers and the pod index last as long as the process. The controllers last for a term,
// which begins when this replica wins the leader's lease. wiring.go makes them.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/cluster/podindex"
	"github.com/farnode/farnode/provider/internal/controller/defaults"
	"github.com/farnode/farnode/provider/internal/controller/inuse"
	"github.com/farnode/farnode/provider/internal/controller/usage"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/logs/export"
	logstore "github.com/farnode/farnode/provider/internal/logs/keep"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/metrics"
	"github.com/farnode/farnode/provider/internal/network/hostapi"
	"github.com/farnode/farnode/provider/internal/plugins/runner"
	"github.com/farnode/farnode/provider/internal/server/kubelet"
	"github.com/farnode/farnode/provider/internal/server/webhook"
	"github.com/farnode/farnode/provider/internal/translate"
	"github.com/farnode/farnode/provider/internal/version"
)

const (
	retryInterval  = 2 * time.Second
	requestTimeout = 10 * time.Second
)

// bridge is what lasts as long as the process. What lasts only while it leads is a term.
type bridge struct {
	// config is the first one. It holds the settings that only a restart can change.
	config *config.Config
	// resolved is config with the plugin catalog that was read with it.
	resolved *config.Resolved
	// latest is the last good one.
	latest  atomic.Pointer[config.Config]
	plugins runner.Chain
	log     logrus.FieldLogger
	// definitions are those of the enabled plugins. kinds adds those that the last term followed.
	definitions []*kinds.Definition
	kinds       atomic.Pointer[inuse.Kinds]
	jobLabels   []string
	host        *cluster.Host
	remote      *cluster.Remote
	logClient   cluster.LogClient
	owner       marks.Owner
	sealKey     translate.SealKey
	defaults    translate.Defaults
	tolerations *defaults.Tolerations
	guard       *guard.Guard
	server      *kubelet.Server
	metrics     *metrics.Metrics
	meter       *usage.Meter
	index       *podindex.Index
	// hostAPICA signs the certificate of the proxy for the host's API, and proxied is how that reaches the host.
	hostAPICA *hostapi.Authority
	proxied   *cluster.Proxied
	// logStore is nil if it cannot be opened, and logStoreErr says why.
	logStore    *logstore.Store
	logStoreErr error
	// installation is known once the host has answered.
	installation cluster.Installation

	// standingBy says that another replica was last seen to lead.
	standingBy atomic.Bool
	apiProblem atomic.Pointer[string]
	// exporter is there while this replica leads and exports logs.
	exporter atomic.Pointer[export.Exporter]
	term     atomic.Pointer[term]
	// webhook is nil unless the config enables it.
	webhook atomic.Pointer[webhook.Server]

	progress progress
}

// Run serves the node until ctx ends. It logs nothing before the config has been found usable.
// reload may be nil.
func Run(ctx context.Context, c config.Resolved, reload *Reload, log logrus.FieldLogger) error {
	b := &bridge{config: &c.Config, resolved: &c, index: podindex.New(), log: log.WithField("cluster", c.NodeName)}
	asRead := c.Config // connect fills in the address.
	if err := b.connect(ctx); err != nil {
		return err
	}
	defer b.plugins.Close()
	b.logStore, b.logStoreErr = b.openLogStore()
	api := c.KubeletAPI
	server, err := kubelet.New(kubelet.Options{
		NodeName: c.NodeName, Address: api.Address, Port: api.Port, Host: b.host.Unthrottled, Remote: b.remote, Pods: locator{b},
		CertFile: api.CertFile, KeyFile: api.KeyFile, SelfSigned: api.SelfSigned, SignerName: api.SignerName,
		CertificateLifetime: api.CertificateLifetime.Duration, ClientCAFile: api.ClientCAFile, ConfigMaps: b.host.CoreSource("configmaps"),
		HostClock: b.host.Clock(), RemoteClock: b.remote.Clock(),
		Capacity: b.capacity, Notice: b.notice, Streams: b.metrics.Streams, KeptLogs: b.logStore, Log: b.log,
	})
	if err != nil {
		return err
	}
	b.server = server
	monitor, err := b.listenForMonitoring()
	if err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return monitor(running) })
	group.Go(func() error { b.reportHostPlugin(running); return nil })
	group.Go(func() error {
		elector := newElector(b)
		if err := b.untilHostAnswers(running, func(ctx context.Context) error { return b.identifyHost(ctx, elector) }); err != nil {
			server.Close()
			return err
		}
		b.learnTolerations(running)
		if err := b.startWebhook(running, group); err != nil {
			server.Close()
			return err
		}
		b.announce()
		group.Go(func() error { return server.Run(running) })
		group.Go(func() error { b.hostAPICA.Run(running); return nil })
		group.Go(func() error { b.followKubeconfig(running); return nil })
		group.Go(func() error { b.followHostKubeconfig(running); return nil })
		if reload != nil {
			group.Go(func() error { return b.followConfig(running, *reload, &asRead) })
		}
		return elector.run(running)
	})
	if err := group.Wait(); ctx.Err() == nil && !errors.Is(err, errRestart) {
		return err
	}
	return nil
}

// connect reads the files, and makes no request.
func (b *bridge) connect(ctx context.Context) (err error) {
	c := b.config
	if err := b.resolved.Validate(); err != nil {
		return err
	}
	b.latest.Store(c)
	b.definitions = b.resolved.Catalog.Definitions(b.resolved.Enabled())
	b.jobLabels = kinds.JobLabels(b.definitions)
	if b.plugins, err = runner.Open(ctx, b.resolved.Catalog, b.resolved.Enabled()); err != nil {
		return err
	}
	if b.remote, err = cluster.NewRemote(c.NodeName, c.Remote); err != nil {
		return err
	}
	if b.host, err = cluster.NewHost(c.Host); err != nil {
		return err
	}
	b.metrics = metrics.New(c.NodeName, b.snapshot)
	b.reportSilentWatches(ctx)
	b.meter = usage.NewMeter(b.metrics.Usage.Add)
	b.host.Instrument(b.metrics.Requests("host"))
	b.defaults = defaults.NewReader(ctx, b.host.Core.CoreV1())
	b.tolerations = defaults.NewTolerations(ctx, b.host.Core.CoreV1())
	b.remote.Instrument(b.metrics.Requests("remote"))
	if b.logClient, err = b.remote.NewLogClient(b.metrics.Requests("remote")); err != nil {
		return err
	}
	b.guard = &guard.Guard{Host: b.host, Name: c.NodeName, Definitions: b.followedKinds}
	if err := b.prepareHostAPI(); err != nil {
		return err
	}
	b.apiProblem.Store(new("starting"))
	if c.KubeletAPI.Address == "" {
		c.KubeletAPI.Address = os.Getenv("POD_IP")
	}
	if c.KubeletAPI.Address == "" {
		if c.KubeletAPI.Address, err = b.host.LocalAddress(ctx); err != nil {
			return fmt.Errorf("give --address, since no local address leads to the host: %w", err)
		}
	}
	return nil
}

// identifyHost learns who the host is, and refuses a node that is not this process's to serve.
func (b *bridge) identifyHost(ctx context.Context, e *elector) error {
	// The kubeconfig may be why the host has not answered. If a new one is no better, the old one's error follows.
	_ = b.reloadHostKubeconfig(ctx)
	id, err := b.host.ID(ctx)
	if err != nil {
		return err
	}
	b.owner = marks.Owner{Host: id, Node: b.config.NodeName}
	b.guard.Owner = b.owner
	privateID, err := b.host.PrivateID(ctx)
	if err != nil {
		return err
	}
	b.sealKey = translate.SealKey(privateID)
	if b.installation, err = b.host.Installation(ctx, b.config.NodeName); err != nil {
		return err
	}
	contested, err := e.contested(ctx)
	if err != nil {
		return fmt.Errorf("reading the leader's lease on the host: %w", err)
	}
	// Any other error may be the remote's. The leader checks again before it uses that.
	if err := b.guard.Check(ctx, b.remote, contested); guard.IsConflict(err) {
		return err
	}
	return nil
}

// isFatal picks the errors that no wait will cure.
func isFatal(err error) bool {
	return guard.IsConflict(err) || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err)
}

func (b *bridge) untilHostAnswers(ctx context.Context, try func(context.Context) error) error {
	logged := false
	return wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		err := try(attempt)
		if err == nil || isFatal(err) {
			return true, err
		}
		if !logged && ctx.Err() == nil {
			logged = true
			b.log.WithError(err).Warn("the host cannot be reached; farnode keeps trying")
		}
		return false, nil
	})
}

func (b *bridge) announce() {
	enabled, ignored, _ := b.resolved.Plugins() // validated
	b.log.WithField("version", version.String()).WithField("plugins", strings.Join(enabled, ",")).Info("farnode has started")
	for _, replacement := range b.resolved.Catalog.Replacements() {
		b.log.Info(replacement.String())
	}
	if len(ignored) > 0 {
		b.log.Infof("ignoring Flyte's plugins that are not farnode's: %s", strings.Join(ignored, ", "))
	}
}

func (b *bridge) rules() translate.Rules {
	return translate.Rules{
		Config: b.latest.Load(), Owner: b.owner, Account: b.remote.Account(), Former: b.remote.Former(), JobLabels: b.jobLabels,
		SealKey: b.sealKey, Defaults: b.defaults, DefaultTolerations: b.tolerations.For,
	}
}

func (b *bridge) notice(problem string) {
	b.apiProblem.Store(&problem)
	if t := b.term.Load(); t != nil {
		t.node.Resync()
	}
}

func (b *bridge) capacity() corev1.ResourceList {
	if t := b.term.Load(); t != nil {
		return t.node.Capacity().Total
	}
	return nil
}
