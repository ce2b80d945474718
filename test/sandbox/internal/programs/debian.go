package programs

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// debianPackages maps a program to the package that has it.
var debianPackages = map[string]string{
	"bash":       "bash",
	"buildah":    "buildah",
	"busybox":    "busybox-static",
	"containerd": "containerd",
	"ctr":        "containerd",
	"curl":       "curl",
	"ip":         "iproute2",
	"iptables":   "iptables",
	"nc.openbsd": "netcat-openbsd",
	"nsenter":    "util-linux",
	"wget":       "wget",
}

// System makes sure that these programs are on PATH, and installs with apt those that are not.
func (s *Store) System(programs ...string) error {
	var packages []string
	for _, program := range programs {
		// busybox goes into images that have no C library.
		path, err := exec.LookPath(program)
		unusable := program == "busybox" && !isStatic(path)
		if err != nil || unusable {
			packages = append(packages, debianPackages[program])
		}
	}
	packages = slices.Compact(packages)
	if len(packages) == 0 {
		return nil
	}
	list := strings.Join(packages, " ")
	if _, err := exec.LookPath("apt-get"); err != nil || os.Geteuid() != 0 {
		return fmt.Errorf("install these packages (by their Debian names) and try again: %s", list)
	}
	return Announce("installing "+list+" with apt", func() error {
		// One broken source fails the update, while the others may well have what we need.
		_, updateErr := s.output(exec.Command("apt-get", "update", "-qq"))
		args := []string{"install", "-qq", "--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"}
		install := exec.Command("apt-get", append(args, packages...)...)
		install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		_, err := s.output(install)
		if err != nil && updateErr != nil {
			return fmt.Errorf("%w\nafter %w", err, updateErr)
		}
		return err
	})
}

func isStatic(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
