package programs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	kubernetesVersion = "1.34.3"
	etcdVersion       = "3.6.17"
)

var kubernetesPackages = []string{
	"kubernetes-server=" + kubernetesVersion,
	"kubernetes-node=" + kubernetesVersion,
	"kubernetes-client=" + kubernetesVersion,
	"runc=1.4.1", "cni-plugins=1.3.0", "coredns=1.8.4",
}

// Kubernetes says where the programs of a cluster are.
type Kubernetes struct {
	Etcd string
	// Bin holds the control plane's programs, kubectl and, for nodes, kubelet and kube-proxy.
	Bin string
	// The rest is set only for nodes.
	Runc, CoreDNS, CNIDir string
}

// Kubernetes gets what control planes need and, if asked, what nodes need.
func (s *Store) Kubernetes(nodes bool) (Kubernetes, error) {
	var (
		k                            Kubernetes
		etcd                         string
		etcdErr, condaErr, systemErr error
		steps                        sync.WaitGroup
	)
	steps.Go(func() { etcd, etcdErr = s.etcd() })
	steps.Go(func() { k, condaErr = s.fromConda(nodes) })
	if nodes {
		steps.Go(func() { systemErr = s.System("containerd", "ctr", "busybox", "ip", "iptables", "nsenter") })
	}
	steps.Wait()
	k.Etcd = etcd
	return k, errors.Join(etcdErr, condaErr, systemErr)
}

func (s *Store) etcd() (string, error) {
	if path, err := exec.LookPath("etcd"); err == nil && prints(etcdVersion, path, "--version") {
		return path, nil
	}
	return s.Build(Etcd)
}

func (s *Store) fromConda(nodes bool) (Kubernetes, error) {
	k, missing := onPath(nodes)
	if missing == nil {
		return k, nil
	}
	prefix, err := s.Conda("kubernetes", kubernetesPackages...)
	if err != nil {
		return k, fmt.Errorf("%w\nor install the programs yourself: %w", err, missing)
	}
	bin := filepath.Join(prefix, "bin")
	return Kubernetes{
		Bin:     bin,
		Runc:    filepath.Join(bin, "runc"),
		CoreDNS: filepath.Join(bin, "coredns"),
		CNIDir:  filepath.Join(prefix, "lib/cni"),
	}, nil
}

// onPath takes every program from beside kube-apiserver. A lone kubectl is never run:
// some are wrappers that contact the user's current cluster to choose a version.
func onPath(nodes bool) (Kubernetes, error) {
	wanted := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}
	others := ""
	if nodes {
		wanted = append(wanted, "kubelet", "kube-proxy")
		others = ", runc and coredns on PATH, and the CNI plugins in /opt/cni/bin or /usr/lib/cni"
	}
	missing := fmt.Errorf("%s of Kubernetes %s in one directory on PATH%s", strings.Join(wanted, ", "), kubernetesVersion, others)

	server, err := exec.LookPath("kube-apiserver")
	if err != nil {
		return Kubernetes{}, missing
	}
	k := Kubernetes{Bin: filepath.Dir(server)}
	for _, program := range wanted {
		args := []string{"--version"}
		if program == "kubectl" {
			args = []string{"version", "--client"}
		}
		if !prints("v"+kubernetesVersion, filepath.Join(k.Bin, program), args...) {
			return Kubernetes{}, missing
		}
	}
	if !nodes {
		return k, nil
	}
	k.Runc, _ = exec.LookPath("runc")
	k.CoreDNS, _ = exec.LookPath("coredns")
	for _, dir := range []string{"/usr/lib/cni", "/opt/cni/bin", filepath.Join(k.Bin, "../lib/cni")} {
		if _, err := os.Stat(filepath.Join(dir, "bridge")); err == nil {
			k.CNIDir = dir
		}
	}
	if k.Runc == "" || k.CoreDNS == "" || k.CNIDir == "" {
		return Kubernetes{}, missing
	}
	return k, nil
}

func prints(word, program string, args ...string) bool {
	out, err := exec.Command(program, args...).Output()
	return err == nil && slices.Contains(strings.Fields(string(out)), word)
}
