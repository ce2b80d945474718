// Package faulty is a plugin that does what the host object's annotation "do" says, which is mostly wrong.
package faulty

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/farnode/farnode/provider/plugin"
)

// Plugin hangs until Release is closed.
type Plugin struct{ Release chan struct{} }

func (Plugin) Name() string { return "faulty" }

func (Plugin) Kinds() []plugin.Kind { return []plugin.Kind{{Kind: "Pod"}} }

var (
	hoard [][]byte
	calls int
)

func (p Plugin) Copy(_ context.Context, r *plugin.CopyRequest) error {
	do, argument, _ := strings.Cut(r.Host.Text("metadata", "annotations", "do"), " ")
	r.Host.Set("changed", "metadata", "name")
	r.Copy.Set(r.Cluster, "metadata", "labels", "seen")
	switch do {
	case "refuse":
		return fmt.Errorf("wrapped: %w", plugin.Refuse("not %s", "today"))
	case "fail":
		return errors.New("the database is down")
	case "panic":
		panic("oops")
	case "hang":
		for {
			select {
			case <-p.Release:
				return nil
			case <-time.After(time.Hour): // or a module's runtime would report a deadlock
			}
		}
	case "nothing":
		r.Copy = nil
	case "nan":
		r.Copy["spec"] = math.NaN()
	case "huge":
		r.Copy["spec"] = strings.Repeat("x", 3<<20)
	case "mistype":
		r.Copy.Set("none", "spec", "containers")
	case "move":
		r.Copy.Set("kube-system", "metadata", "namespace")
	case "mark":
		r.Copy.Set("other", "metadata", "labels", "farnode.dev/owner")
	case "own":
		r.Copy.Set([]any{plugin.Object{"name": "other"}}, "metadata", "ownerReferences")

	// The rest is only for a module.
	case "spin":
		for {
			calls++
		}
	case "garble":
		_, _ = syscall.Write(1, []byte("rubbish"))
	case "exit":
		os.Exit(3)
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 8<<20))
		}
	case "read":
		_, err := os.ReadFile(argument)
		return err
	case "look":
		calls++
		fmt.Println("this must not get into the answer")
		return fmt.Errorf("call %d sees %d variables", calls, len(os.Environ()))
	}
	return nil
}

func (Plugin) Status(_ context.Context, r *plugin.StatusRequest) error {
	r.Status["message"] = "adjusted"
	switch r.Host.Text("metadata", "annotations", "do") {
	case "end":
		r.Status["phase"] = "Succeeded"
	case "panic":
		panic("oops")
	case "refuse":
		return plugin.Refuse("too late")
	}
	return nil
}
