package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// A Kind is a custom resource whose CRD comes from its operator's Go module.
type Kind struct {
	Name     string
	Resource schema.GroupVersionResource

	operator programs.Tool
}

// The kinds.
var (
	RayJob           = newKind("RayJob", "ray.io", "v1", "rayjobs", programs.KubeRay)
	RayCluster       = newKind("RayCluster", "ray.io", "v1", "rayclusters", programs.KubeRay)
	RayService       = newKind("RayService", "ray.io", "v1", "rayservices", programs.KubeRay)
	PyTorchJob       = newKind("PyTorchJob", "kubeflow.org", "v1", "pytorchjobs", programs.TrainingOperator)
	TFJob            = newKind("TFJob", "kubeflow.org", "v1", "tfjobs", programs.TrainingOperator)
	MPIJob           = newKind("MPIJob", "kubeflow.org", "v1", "mpijobs", programs.TrainingOperator)
	XGBoostJob       = newKind("XGBoostJob", "kubeflow.org", "v1", "xgboostjobs", programs.TrainingOperator)
	JAXJob           = newKind("JAXJob", "kubeflow.org", "v1", "jaxjobs", programs.TrainingOperator)
	PaddleJob        = newKind("PaddleJob", "kubeflow.org", "v1", "paddlejobs", programs.TrainingOperator)
	SparkApplication = newKind("SparkApplication", "sparkoperator.k8s.io", "v1beta2", "sparkapplications", programs.SparkOperator)
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func newKind(name, group, version, resource string, operator programs.Tool) Kind {
	return Kind{Name: name, Resource: schema.GroupVersionResource{Group: group, Version: version, Resource: resource}, operator: operator}
}

func (k Kind) crdName() string { return k.Resource.GroupResource().String() }

// CRDPath returns the YAML file of the kind's CRD, in the Go module cache. Nothing is built for it.
func (s *Sandbox) CRDPath(t T, kind Kind) string {
	t.Helper()
	path, err := s.crdPath(kind)
	check(t, err)
	return path
}

func (s *Sandbox) crdPath(kind Kind) (string, error) {
	source, err := s.sources.do(kind.operator.Name, func() (string, error) { return s.store.Source(kind.operator) })
	return filepath.Join(source, kind.operator.CRDDir, kind.Resource.Group+"_"+kind.Resource.Resource+".yaml"), err
}

// InstallCRDs installs those of the kinds' CRDs that are missing, and returns once all are served.
// The garbage collector takes up to 30 s more to learn of a new kind.
func (c *Cluster) InstallCRDs(t T, kinds ...Kind) {
	t.Helper()
	check(t, c.installCRDs(t.Context(), kinds...))
}

// RemoveCRDs deletes the kinds' CRDs, and with them all their objects, and returns once they are served no more.
func (c *Cluster) RemoveCRDs(t T, kinds ...Kind) {
	t.Helper()
	for _, kind := range kinds {
		Eventually(t, func() error {
			err := c.Dynamic.Resource(crds).Delete(t.Context(), kind.crdName(), metav1.DeleteOptions{})
			if apierrors.IsNotFound(err) {
				return nil
			}
			if err != nil {
				return err
			}
			return fmt.Errorf("cluster %q still has the CRD %s", c.Name, kind.crdName())
		})
		// Discovery lags behind, and InstallCRDs skips a kind that it still lists.
		Eventually(t, func() error {
			err := c.serves(t.Context(), kind)
			if errors.Is(err, errNoKind) || apierrors.IsNotFound(err) {
				return nil
			}
			return cmp.Or(err, fmt.Errorf("cluster %q still serves %s", c.Name, kind.crdName()))
		})
	}
}

func (c *Cluster) installCRDs(ctx context.Context, kinds ...Kind) error {
	for _, kind := range kinds {
		if c.serves(ctx, kind) == nil {
			continue
		}
		if err := c.createCRD(ctx, kind); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("installing the CRD %s on cluster %q: %w", kind.crdName(), c.Name, err)
		}
		if err := poll(ctx, Timeout, func() error { return c.serves(ctx, kind) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) createCRD(ctx context.Context, kind Kind) error {
	path, err := c.sandbox.crdPath(kind)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var crd unstructured.Unstructured
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return err
	}
	_, err = c.Dynamic.Resource(crds).Create(ctx, &crd, metav1.CreateOptions{})
	return err
}

func (c *Cluster) serves(ctx context.Context, kind Kind) error {
	_, err := c.clientFor(ctx, "", kind.Resource.GroupVersion().WithKind(kind.Name))
	return err
}
