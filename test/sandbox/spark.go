package sandbox

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/farnode/farnode/test/sandbox/internal/image"
	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// SparkImage holds real Spark. It is on the node of every cluster that runs the Spark operator.
const SparkImage = "sandbox.local/spark:1"

const sparkHome = "lib/python3.12/site-packages/pyspark"

var sparkPackages = []string{"python=3.12", "pyspark=4.1.2", "openjdk=21"}

// Spark passes "driver" or "executor" to its image's entrypoint. This image has none, so each is a program.
const (
	sparkPreamble = "#!/bin/sh\nexport SPARK_HOME=/opt/env/" + sparkHome + "\n"
	sparkDriver   = sparkPreamble + `exec "$SPARK_HOME/bin/spark-submit" --deploy-mode client \
  --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" "$@"
`
	sparkExecutor = sparkPreamble + `exec java $(env | sed -n 's/^SPARK_JAVA_OPT_[0-9]*=//p') "-Xmx$SPARK_EXECUTOR_MEMORY" \
  -cp "$SPARK_CONF_DIR:$SPARK_HOME/jars/*" org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend \
  --driver-url "$SPARK_DRIVER_URL" --app-id "$SPARK_APPLICATION_ID" --executor-id "$SPARK_EXECUTOR_ID" \
  --cores "$SPARK_EXECUTOR_CORES" --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID" \
  --hostname "$SPARK_EXECUTOR_POD_IP" --podName "$SPARK_EXECUTOR_POD_NAME"
`
)

// ScheduledSparkApplication is the Spark operator's schedule.
var ScheduledSparkApplication = newKind(
	"ScheduledSparkApplication", "sparkoperator.k8s.io", "v1beta2", "scheduledsparkapplications", programs.SparkOperator)

var sparkOperator = operator{
	tool: programs.SparkOperator,
	kinds: []Kind{
		SparkApplication, ScheduledSparkApplication,
		newKind("SparkConnect", "sparkoperator.k8s.io", "v1alpha1", "sparkconnects", programs.SparkOperator),
	},
	loadImages: (*Cluster).loadSpark,
	command:    (*Cluster).sparkOperatorCommand,
}

// StartSparkOperator runs the real Spark operator for one namespace, until the test ends. It needs root.
// The operator's webhook does not run, so volumes and env must be in a job's pod templates.
func (c *Cluster) StartSparkOperator(t T, namespace string) {
	t.Helper()
	c.needNode(t)
	c.startOperator(t, sparkOperator, namespace)
}

// LoadSparkImage puts SparkImage on the cluster's node, for a test that needs no operator.
func (c *Cluster) LoadSparkImage(t T) {
	t.Helper()
	c.needNode(t)
	check(t, c.loadSpark())
}

func (c *Cluster) loadSpark() error {
	return c.provide(SparkImage, func() error {
		spark, err := condaLayer(c.sandbox.store, SparkImage, sparkPackages)
		if err != nil {
			return err
		}
		roles, err := image.NewLayer(c.path("spark-roles.tar"), func(b *image.Builder) {
			b.File("/usr/local/bin/driver", 0o755, []byte(sparkDriver))
			b.File("/usr/local/bin/executor", 0o755, []byte(sparkExecutor))
		})
		if err != nil {
			return err
		}
		return programs.Announce("loading "+SparkImage+" on cluster "+c.Name, func() error {
			return c.load(image.Image{Name: SparkImage, Layers: []image.Layer{c.sandbox.busybox, spark, roles}})
		})
	})
}

func (c *Cluster) sparkOperatorCommand(l launch) (*exec.Cmd, error) {
	// The operator runs spark-submit, which it takes from the environment behind the image.
	prefix, err := c.sandbox.store.Conda("spark", sparkPackages...)
	if err != nil {
		return nil, err
	}
	server, err := url.Parse(c.Server)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(l.binary, "controller", "start", "--namespaces="+l.namespace)
	cmd.Env = []string{
		"KUBECONFIG=" + filepath.Join(l.dir, "kubeconfig"),
		"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port(),
		"PATH=" + filepath.Join(prefix, "bin") + ":" + os.Getenv("PATH"), "JAVA_HOME=" + filepath.Join(prefix, "lib/jvm"),
		"SPARK_HOME=" + filepath.Join(prefix, sparkHome), "SPARK_LOCAL_IP=127.0.0.1",
	}
	return cmd, nil
}
