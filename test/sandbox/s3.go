package sandbox

import (
	"errors"
	"fmt"
	"strings"
)

// S3Image holds MinIO, and curl, which can sign requests to it. LoadS3Image puts it on a node.
const S3Image = "sandbox.local/minio:1"

// The store has the address, bucket and account that Flyte's charts give it.
const (
	S3Bucket    = "my-s3-bucket"
	s3Namespace = "flyte"
	s3Address   = "minio.flyte:9000"
	s3Endpoint  = "http://" + s3Address
	s3AccessKey = "minio"
	s3SecretKey = "miniostorage"
)

var s3Packages = []string{"minio-server=2025.01.20.14.49.07", "curl=8"}

const s3Manifest = `{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: Service, metadata: {name: minio}, spec: {selector: {app: minio}, ports: [{name: minio, port: 9000}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: minio}
spec:
  selector: {matchLabels: {app: minio}}
  template:
    metadata: {labels: {app: minio}}
    spec:
      enableServiceLinks: false
      volumes: [{name: data, emptyDir: {}}]
      containers:
      - name: minio
        image: %[2]s
        command: [sh, -c, "mkdir -p /data/%[3]s && exec minio server --quiet /data"]
        volumeMounts: [{name: data, mountPath: /data}]
        env:
        - {name: MINIO_ROOT_USER, value: %[4]s}
        - {name: MINIO_ROOT_PASSWORD, value: %[5]s}
        - {name: MINIO_BROWSER, value: "off"}
        - {name: MINIO_UPDATE, value: "off"}
        - {name: MINIO_CALLHOME_ENABLE, value: "off"}
        # Otherwise it sets gigabytes aside for buffers.
        - {name: MINIO_CI_CD, value: "on"}
`

// LoadS3Image puts S3Image on the cluster's node.
func (c *Cluster) LoadS3Image(t T) {
	t.Helper()
	c.LoadCondaImage(t, S3Image, s3Packages...)
}

// NeedS3 makes sure that a real MinIO runs on the cluster's node, behind the Service minio.flyte:9000. All tests share it.
func (c *Cluster) NeedS3(t T) {
	t.Helper()
	c.LoadS3Image(t)
	c.Apply(t, s3Namespace, fmt.Sprintf(s3Manifest, s3Namespace, S3Image, S3Bucket, s3AccessKey, s3SecretKey))
	Eventually(t, func() error {
		if result := c.TryKubectl(t, "", s3Get("s3://"+S3Bucket)...); result.ExitCode != 0 {
			return errors.New("the S3 server does not list its bucket: " + result.Stderr)
		}
		return nil
	})
}

// ReadS3 returns the object at a URL such as s3://my-s3-bucket/key, from the store of NeedS3.
func (c *Cluster) ReadS3(t T, url string) string {
	t.Helper()
	return c.Kubectl(t, s3Get(url)...)
}

// s3Get returns kubectl's arguments for a request from the server's own pod, since a test is outside the cluster's network.
func s3Get(url string) []string {
	return []string{
		"exec", "--namespace", s3Namespace, "minio-0", "--",
		"curl", "--fail", "--silent", "--show-error", "--connect-timeout", "5",
		"--aws-sigv4", "aws:amz:us-east-1:s3", "--user", s3AccessKey + ":" + s3SecretKey,
		s3Endpoint + "/" + strings.TrimPrefix(url, "s3://"),
	}
}
