// Command conformance is Kubernetes' end-to-end suite, with only the packages whose specs run pods.
// test/conformance runs it through ginkgo. No spec is changed.
package main

import (
	"flag"
	"os"
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/kubernetes/test/e2e/framework"
	"k8s.io/kubernetes/test/e2e/framework/config"

	_ "k8s.io/kubernetes/test/e2e/apps"
	_ "k8s.io/kubernetes/test/e2e/common/network"
	_ "k8s.io/kubernetes/test/e2e/common/node"
	_ "k8s.io/kubernetes/test/e2e/common/storage"
	_ "k8s.io/kubernetes/test/e2e/framework/debug/init"
	_ "k8s.io/kubernetes/test/e2e/scheduling"
)

func main() {
	// ginkgo passes the flags of go test.
	testing.Init()
	config.CopyFlags(config.Flags, flag.CommandLine)
	framework.RegisterCommonFlags(flag.CommandLine)
	framework.RegisterClusterFlags(flag.CommandLine)
	flag.Parse()

	framework.NewFrameworkExtensions = append(framework.NewFrameworkExtensions, func(f *framework.Framework) {
		ginkgo.BeforeEach(func() {
			f.ClientSet = clientSet{f.ClientSet}
			if f.Namespace != nil {
				// test/conformance finds a spec's pods by this.
				ginkgo.AddReportEntry("namespace", f.Namespace.Name, ginkgo.ReportEntryVisibilityNever)
			}
		})
	})
	framework.AfterReadingAllFlags(&framework.TestContext)

	gomega.RegisterFailHandler(framework.Fail)
	suite, reporter := framework.CreateGinkgoConfig()
	if !ginkgo.RunSpecs(&testing.T{}, "Kubernetes e2e suite", suite, reporter) {
		os.Exit(1)
	}
}
