package cluster

import (
	"context"
	"encoding/json"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
)

// Version returns the cluster's version of Kubernetes, without a vendor's suffix.
func (c *Clients) Version(ctx context.Context) (*utilversion.Version, error) {
	body, err := c.Unthrottled.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var info version.Info
	if err := json.Unmarshal(body, &info); err != nil {
		return nil, err
	}
	return utilversion.ParseGeneric(info.GitVersion)
}
