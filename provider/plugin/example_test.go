package plugin_test

import (
	"context"
	"fmt"

	"github.com/farnode/farnode/provider/plugin"
)

// billing charges each copy to its team.
type billing struct{}

func (billing) Name() string { return "billing" }

func (billing) Copy(_ context.Context, r *plugin.CopyRequest) error {
	team := r.Host.Text("metadata", "labels", "team")
	if team == "" {
		return plugin.Refuse("add the label team")
	}
	r.Copy.Set(team+"-"+r.Cluster, "metadata", "labels", "cost-center")
	return nil
}

func Example() {
	request := &plugin.CopyRequest{Cluster: "east", Host: plugin.Object{}, Copy: plugin.Object{}}
	fmt.Println(billing{}.Copy(context.Background(), request))

	request.Host.Set("vision", "metadata", "labels", "team")
	fmt.Println(billing{}.Copy(context.Background(), request), request.Copy)
	// Output:
	// add the label team
	// <nil> map[metadata:map[labels:map[cost-center:vision-east]]]
}
