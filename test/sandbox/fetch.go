package sandbox

import (
	"errors"
	"os"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// Fetch fills the cache with everything that this user's tests can need. Each piece is otherwise
// fetched on first use, where a build would starve the tests that are running beside it.
func Fetch() error {
	store, err := programs.Open()
	if err != nil {
		return err
	}
	nodes, operators := os.Geteuid() == 0, []programs.Tool{programs.KubeRay}
	if nodes {
		operators = append(operators, programs.TrainingOperator, flytePropeller)
	}
	return together(
		func() error {
			if _, err := store.Kubernetes(nodes); err != nil {
				return err
			}
			if _, err := helm(store); err != nil || !nodes {
				return err
			}
			_, rayErr := condaLayer(store, RayImage, rayPackages)
			_, s3Err := condaLayer(store, S3Image, s3Packages)
			return errors.Join(rayErr, s3Err, store.System("buildah"), store.DownloadFarnode())
		},
		// One after the other, so that the second reuses the first one's standard library.
		func() error {
			for _, tool := range operators {
				if _, err := store.Build(tool); err != nil {
					return err
				}
			}
			if !nodes {
				return nil
			}
			return fetchOldRelease(store)
		},
		func() error {
			_, sparkErr := store.Source(programs.SparkOperator)
			return errors.Join(sparkErr, store.Download(programs.TrainingOperator))
		})
}
