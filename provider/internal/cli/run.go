package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"
	vklog "github.com/virtual-kubelet/virtual-kubelet/log"
	vklogrus "github.com/virtual-kubelet/virtual-kubelet/log/logrus"
	"k8s.io/klog/v2"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/bridge"
	"github.com/farnode/farnode/provider/plugin"
)

type runOptions struct {
	config         *config.Flags
	logLevel       string
	logFormat      string
	exitForRestart bool
}

func newRunCommand(compiled []plugin.Plugin) *cobra.Command {
	o := &runOptions{}
	cmd := &cobra.Command{
		Use:     "run",
		Short:   "Serve a remote cluster as a node of the host.",
		Example: "  farnode run --node-name east --remote-kubeconfig east.kubeconfig",
		Args:    maxArgs(0),
		RunE:    withTerminationLog(o.run),
	}
	set := cmd.Flags()
	o.config = config.AddFlags(set)
	o.config.Compiled = compiled
	set.StringVar(&o.logLevel, "log-level", "info", "`level` of the log: debug, info, warning or error")
	set.StringVar(&o.logFormat, "log-format", "text", "`format` of the log: text or json")
	set.BoolVar(&o.exitForRestart, "exit-for-restart", false,
		"exit when the config files change in a setting that needs a restart, for the kubelet or systemd to start farnode again")
	return cmd
}

func (o *runOptions) run(cmd *cobra.Command, _ []string) error {
	resolved, err := o.config.Resolve()
	if err != nil {
		return err
	}
	log, err := o.newLogger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	tuneMemory(resolved.Profiling)
	libraryLog := log.WithField("cluster", resolved.NodeName)
	klog.SetLogger(klog.New(klogSink{libraryLog}))
	ctx := vklog.WithLogger(cmd.Context(), vklogrus.FromLogrus(libraryLog))
	reload := &bridge.Reload{Files: o.config.Files(), Read: o.config.Resolve, ExitForRestart: o.exitForRestart}
	return bridge.Run(ctx, resolved, reload, log)
}

func (o *runOptions) newLogger(out io.Writer) (*logrus.Logger, error) {
	level, err := logrus.ParseLevel(o.logLevel)
	if err != nil {
		return nil, fmt.Errorf("--log-level: %q is not debug, info, warning or error", o.logLevel)
	}
	log := logrus.New()
	log.SetOutput(out)
	log.SetLevel(level)
	switch o.logFormat {
	case "text":
	case "json":
		log.SetFormatter(&logrus.JSONFormatter{TimestampFormat: time.RFC3339Nano})
	default:
		return nil, fmt.Errorf("--log-format: %q is not text or json", o.logFormat)
	}
	return log, nil
}
