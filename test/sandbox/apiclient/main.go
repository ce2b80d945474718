// Command apiclient prints the UID of the pod that it is given, which it gets with client-go's in-cluster config,
// from the namespace of that config.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: apiclient POD")
	}
	if err := printUID(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func printUID(name string) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	if err != nil {
		return err
	}
	client, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return err
	}
	pod, err := client.Pods(string(namespace)).Get(context.Background(), name, metav1.GetOptions{})
	if err == nil {
		fmt.Println(pod.UID)
	}
	return err
}
