package cli

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/pflag"
	vklog "github.com/virtual-kubelet/virtual-kubelet/log"
	vklogrus "github.com/virtual-kubelet/virtual-kubelet/log/logrus"
	"k8s.io/klog/v2"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/bridge"
	"github.com/farnode/farnode/provider/plugin"
)

// gcPercent is half of Go's. The heap is nearly all caches, and farnode needs far less CPU than the API servers that it waits for.
const gcPercent = 50

func defineRun(set *pflag.FlagSet, compiled []plugin.Plugin) func(context.Context, Streams) error {
	flags := config.AddFlags(set)
	flags.Compiled = compiled
	level := set.String("log-level", "info", "`level` of the log: debug, info, warning or error")
	format := set.String("log-format", "text", "`format` of the log: text or json")
	return func(ctx context.Context, streams Streams) error {
		c, err := flags.Resolve()
		if err != nil {
			return err
		}
		log := logrus.New()
		log.SetOutput(streams.Err)
		if log.Level, err = logrus.ParseLevel(*level); err != nil {
			return fmt.Errorf("--log-level: %q is not debug, info, warning or error", *level)
		}
		if *format == "json" {
			log.SetFormatter(&logrus.JSONFormatter{TimestampFormat: time.RFC3339Nano})
		} else if *format != "text" {
			return fmt.Errorf("--log-format: %q is not text or json", *format)
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		libraries := log.WithField("cluster", c.NodeName)
		klog.SetLogger(klog.New(klogSink{libraries}))
		return bridge.Run(vklog.WithLogger(ctx, vklogrus.FromLogrus(libraries)), c, &bridge.Reload{Files: flags.Files(), Read: flags.Resolve}, log)
	}
}
