package bridge

import (
	"context"

	"github.com/farnode/farnode/provider/internal/network/hostapi"
)

// prepareHostAPI makes what lasts as long as the process. It makes no request.
func (b *bridge) prepareHostAPI() (err error) {
	b.hostAPICA = hostapi.NewAuthority(hostapi.AuthorityOptions{
		Secrets: b.host.Unthrottled.CoreV1().Secrets(b.ownNamespace()), Namespace: b.ownNamespace(), Node: b.config.NodeName,
		Wanted: func() bool { return len(b.latest.Load().Network.HostAPI) > 0 },
		Domain: func() string { return hostDomain(b.latest.Load()) },
		Log:    b.log,
	})
	b.proxied, err = b.host.Proxied()
	return err
}

// newHostAPIProxy returns the proxy of one leadership. It reads the config in force for each request, so a reload cuts nothing that stays listed.
func (b *bridge) newHostAPIProxy(ctx context.Context) *hostapi.Proxy {
	return hostapi.New(ctx, hostapi.Options{
		Certificate: b.hostAPICA.Certificate, Review: b.remote.Review, Pods: b.index, Problem: b.indexProblem,
		Lists:        func(namespace, account string) bool { return b.latest.Load().Network.ListsAccount(namespace, account) },
		RequestToken: b.proxied.RequestToken, Host: b.proxied.URL, Transport: b.proxied.Transport,
		HostClock: b.host.Clock(), RemoteClock: b.remote.Clock(), Metrics: b.metrics.HostAPI, Log: b.log,
	})
}

// indexProblem says why the pod index may be behind.
func (b *bridge) indexProblem() error {
	t := b.term.Load()
	if t == nil || !t.workloadsAreListed() || t.pods.CopiesArePending() {
		return hostapi.ErrRefilling
	}
	return t.health.Problem()
}
