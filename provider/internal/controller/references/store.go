package references

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
)

type metadataCache = cluster.Cache[*metav1.PartialObjectMetadata]

// store is all that differs between Secrets and ConfigMaps.
type store struct {
	resource string
	sources  cluster.Source
	copies   *metadataCache
	metadata metadata.Getter
	// read reads a source on the host.
	read func(ctx context.Context, namespace, name string) (*content, error)
	// write creates a copy, or updates it if the metadata has a version.
	write    func(context.Context, metav1.ObjectMeta, *content) (storedCopy, error)
	readCopy func(context.Context, types.NamespacedName) (storedCopy, error)
}

func newStores(host *cluster.Host, remote *cluster.Remote, owner marks.Owner) map[marks.ReferenceKind]*store {
	stores := map[marks.ReferenceKind]*store{marks.Secret: secrets(host, remote, owner), marks.ConfigMap: configMaps(host, remote, owner)}
	for kind, s := range stores {
		source := remote.MetadataSource(s.resource)
		s.sources = host.MetadataSource(s.resource)
		s.metadata = remote.Metadata.Resource(source.GVR)
		s.copies = cluster.NewCache(cluster.CacheOptions[*metav1.PartialObjectMetadata]{
			Source: source,
			Labels: owner.Labels(string(kind)).String(),
			Transform: func(copied *metav1.PartialObjectMetadata) bool {
				ours := isOwn(copied, kind, owner)
				copied.ManagedFields = nil
				return ours
			},
		})
	}
	return stores
}

// sourceCache returns a cache of one source on the host. It holds no content, and serves only to tell of changes.
func (s *store) sourceCache(name string) *metadataCache {
	return cluster.NewCache(cluster.CacheOptions[*metav1.PartialObjectMetadata]{
		Source:    s.sources,
		Fields:    fields.OneTermEqualSelector(metav1.ObjectNameField, name).String(),
		LongWatch: true,
		Transform: func(source *metav1.PartialObjectMetadata) bool {
			source.Labels, source.Annotations, source.ManagedFields = nil, nil, nil
			return true
		},
	})
}

func secrets(host *cluster.Host, remote *cluster.Remote, owner marks.Owner) *store {
	return &store{
		resource: "secrets",
		read: func(ctx context.Context, namespace, name string) (*content, error) {
			source, err := host.Core.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			c := contentOf(source)
			c.secretType, c.binary = source.Type, source.Data
			return c, nil
		},
		write: func(ctx context.Context, m metav1.ObjectMeta, c *content) (storedCopy, error) {
			copied := &corev1.Secret{ObjectMeta: m, Type: c.secretType, Data: c.binary}
			return storedSecret(put(ctx, remote.Core.CoreV1().Secrets(m.Namespace), copied, owner.Creator(m.Name, c.source)))
		},
		readCopy: func(ctx context.Context, key types.NamespacedName) (storedCopy, error) {
			return storedSecret(remote.Core.CoreV1().Secrets(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}))
		},
	}
}

func configMaps(host *cluster.Host, remote *cluster.Remote, owner marks.Owner) *store {
	return &store{
		resource: "configmaps",
		read: func(ctx context.Context, namespace, name string) (*content, error) {
			source, err := host.Core.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			c := contentOf(source)
			c.text, c.binary = source.Data, source.BinaryData
			return c, nil
		},
		write: func(ctx context.Context, m metav1.ObjectMeta, c *content) (storedCopy, error) {
			copied := &corev1.ConfigMap{ObjectMeta: m, Data: c.text, BinaryData: c.binary}
			return storedConfigMap(put(ctx, remote.Core.CoreV1().ConfigMaps(m.Namespace), copied, owner.Creator(m.Name, c.source)))
		},
		readCopy: func(ctx context.Context, key types.NamespacedName) (storedCopy, error) {
			return storedConfigMap(remote.Core.CoreV1().ConfigMaps(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}))
		},
	}
}

type writer[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

func put[T metav1.Object](ctx context.Context, client writer[T], object T, manager string) (T, error) {
	if object.GetResourceVersion() == "" {
		return client.Create(ctx, object, metav1.CreateOptions{FieldManager: manager})
	}
	return client.Update(ctx, object, metav1.UpdateOptions{FieldManager: manager})
}
