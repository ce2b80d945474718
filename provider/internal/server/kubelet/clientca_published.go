package kubelet

import (
	"context"
	"crypto/x509"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"

	"github.com/farnode/farnode/provider/internal/cluster"
)

// publishedCA is the CA that the host's API server publishes in a ConfigMap. The library's own reader of that
// would not notice a silent watch. The last CA that could be read stays in force.
type publishedCA struct {
	configMap *cluster.Cache[*corev1.ConfigMap]
	current   atomic.Pointer[dynamiccertificates.CAContentProvider]
	changes   cluster.Notifier[struct{}]
}

func newPublishedCA(configMaps cluster.Source, log logrus.FieldLogger) *publishedCA {
	ca := &publishedCA{configMap: cluster.NewCache(cluster.CacheOptions[*corev1.ConfigMap]{
		Source: configMaps, LongWatch: true, Fields: fields.OneTermEqualSelector(metav1.ObjectNameField, clientCAConfigMap).String(),
	})}
	ca.configMap.OnChange(func(published *corev1.ConfigMap, gone bool) {
		if gone {
			return
		}
		read, err := dynamiccertificates.NewStaticCAContent(ca.Name(), []byte(published.Data[clientCAKey]))
		if err != nil {
			log.WithError(err).Warnf("Kubelet API: cannot read %s in the host's ConfigMap %s", clientCAKey, cluster.Key(published))
			return
		}
		ca.current.Store(&read)
		ca.changes.Notify(struct{}{})
	})
	return ca
}

// Run follows the ConfigMap until ctx ends.
func (ca *publishedCA) Run(ctx context.Context, _ int) {
	ca.configMap.Run(ctx, metav1.NamespaceSystem)
}

// Name implements dynamiccertificates.CAContentProvider, as do the methods below.
func (*publishedCA) Name() string { return "client-ca" }

func (ca *publishedCA) AddListener(listener dynamiccertificates.Listener) {
	ca.changes.Subscribe(context.Background(), func(struct{}) { listener.Enqueue() })
}

func (ca *publishedCA) CurrentCABundleContent() []byte {
	if current := ca.current.Load(); current != nil {
		return (*current).CurrentCABundleContent()
	}
	return nil
}

func (ca *publishedCA) VerifyOptions() (x509.VerifyOptions, bool) {
	if current := ca.current.Load(); current != nil {
		return (*current).VerifyOptions()
	}
	return x509.VerifyOptions{}, false
}
