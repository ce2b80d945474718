package jail

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// cgroupsFile lists the jail's cgroups, for whoever removes them.
	cgroupsFile = "cgroups"
)

type hierarchy struct {
	mountPoint, fsType string
	// controllers is empty for cgroup v2.
	controllers string
	// parent is the directory in which the jail's cgroup is made.
	parent string
}

// enterCgroups moves the process into new cgroups and makes those the root of what the calling
// thread sees. Whatever a container runtime creates is then below them, and goes with them.
func enterCgroups(dir string) error {
	hierarchies, err := findHierarchies()
	if err != nil {
		return err
	}
	var groups []string
	for _, h := range hierarchies {
		groups = append(groups, filepath.Join(h.parent, filepath.Base(dir)))
	}
	if err := os.WriteFile(filepath.Join(dir, cgroupsFile), []byte(strings.Join(groups, "\n")), 0o600); err != nil {
		return err
	}
	for _, group := range groups {
		if err := enterCgroup(group); err != nil {
			return err
		}
	}
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return err
	}
	for _, h := range hierarchies {
		if err := unix.Unmount(h.mountPoint, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmounting %s: %w", h.mountPoint, err)
		}
		if err := unix.Mount(h.fsType, h.mountPoint, h.fsType, 0, h.controllers); err != nil {
			return fmt.Errorf("mounting %s: %w", h.mountPoint, err)
		}
		if h.mountPoint == cgroupRoot {
			// In v2, a cgroup that holds processes cannot hand controllers to its children.
			return enterCgroup(filepath.Join(cgroupRoot, "init"))
		}
	}
	return nil
}

// MakeCgroup makes an empty cgroup below the jail's, in every hierarchy, unless it is there. It goes with the jail.
func MakeCgroup(name string) error {
	hierarchies, err := findHierarchies()
	for _, h := range hierarchies {
		if h.mountPoint == cgroupRoot {
			err = errors.Join(err, handDownControllers())
		}
		if made := makeCgroup(filepath.Join(h.mountPoint, name)); !errors.Is(made, fs.ErrExist) {
			err = errors.Join(err, made)
		}
	}
	return err
}

// handDownControllers is for v2, where a cgroup has only the controllers that its parent gives it.
func handDownControllers() error {
	controllers, err := os.ReadFile(filepath.Join(cgroupRoot, "cgroup.controllers"))
	for _, name := range strings.Fields(string(controllers)) {
		err = errors.Join(err, os.WriteFile(filepath.Join(cgroupRoot, "cgroup.subtree_control"), []byte("+"+name), 0))
	}
	return err
}

func enterCgroup(group string) error {
	if err := makeCgroup(group); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(group, "cgroup.procs"), []byte("0"), 0)
}

func makeCgroup(group string) error {
	if err := os.Mkdir(group, 0o755); err != nil {
		return err
	}
	// A new v1 cpuset is empty, and takes no process until it is filled.
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		if value, err := os.ReadFile(filepath.Join(filepath.Dir(group), name)); err == nil {
			_ = os.WriteFile(filepath.Join(group, name), value, 0)
		}
	}
	return nil
}

func findHierarchies() ([]hierarchy, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, err
	}
	var found []hierarchy
	for mount := range strings.Lines(string(mounts)) {
		before, after, _ := strings.Cut(mount, " - ")
		place, source := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(source) < 3 {
			continue
		}
		if !strings.HasPrefix(source[0], "cgroup") || !strings.HasPrefix(place[4], cgroupRoot) {
			continue
		}
		root, h := place[3], hierarchy{mountPoint: place[4], fsType: source[0], parent: place[4]}
		if h.mountPoint == cgroupRoot {
			// Pure v2: our own cgroup holds processes, so only the top can give us controllers.
			return []hierarchy{h}, nil
		}
		for membership := range strings.Lines(string(memberships)) {
			fields := strings.SplitN(strings.TrimSpace(membership), ":", 3)
			first, _, _ := strings.Cut(fields[1], ",")
			unified := first == "" && h.fsType == "cgroup2"
			if unified || slices.Contains(strings.Split(source[2], ","), first) {
				h.controllers, h.parent = fields[1], filepath.Join(h.mountPoint, strings.TrimPrefix(fields[2], root))
				found = append(found, h)
			}
		}
	}
	return found, nil
}

func removeCgroups(dir string) error {
	list, err := os.ReadFile(filepath.Join(dir, cgroupsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for group := range strings.Lines(string(list)) {
		err = errors.Join(err, removeCgroup(strings.TrimSpace(group)))
	}
	return err
}

func removeCgroup(group string) error {
	entries, _ := os.ReadDir(group)
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeCgroup(filepath.Join(group, entry.Name())); err != nil {
				return err
			}
		}
	}
	// A cgroup stays busy for a moment after its last process has been reaped.
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		err := os.Remove(group)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
	}
}
