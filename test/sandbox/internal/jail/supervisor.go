package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	dirPrefix = "farnode-sandbox-"
	// lockFile is locked for as long as the directory's supervisor lives.
	lockFile = "lock"
)

func runSupervisor() (code int, err error) {
	// The child's parent-death signal is tied to the thread that started it.
	runtime.LockOSThread()
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	syscall.CloseOnExec(inheritedFD)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(inheritedFD, "lifeline"))
		stop <- syscall.SIGHUP
	}()

	sweep()
	dir, err := os.MkdirTemp("", dirPrefix)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, remove(dir)) }()
	if err := lock(dir); err != nil {
		return 0, err
	}
	return supervise(dir, stop)
}

func supervise(dir string, stop <-chan os.Signal) (int, error) {
	// What tests and builds put in temporary directories must go too, even if they are killed.
	tmp := filepath.Join(dir, "tmp")
	if err := os.Mkdir(tmp, 0o700); err != nil {
		return 0, err
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("becoming a subreaper: %w", err)
	}
	next, attributes := programRole, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() == 0 {
		next, attributes.Cloneflags = initRole, syscall.CLONE_NEWPID|syscall.CLONE_NEWNS
	}
	child := self(next)
	child.Env = append(child.Env, dirVariable+"="+dir, "TMPDIR="+tmp)
	child.SysProcAttr = attributes
	if err := child.Start(); err != nil {
		return 0, fmt.Errorf("creating namespaces (a container must be privileged; or run as another user than root): %w", err)
	}
	group := -child.Process.Pid
	go func() {
		<-stop
		_ = syscall.Kill(group, syscall.SIGKILL)
	}()
	code, err := exitCode(child.Wait())
	_ = syscall.Kill(group, syscall.SIGKILL)
	for {
		if _, err := syscall.Wait4(group, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	return code, err
}

// lock takes the lock on the file before it gets its name, so that a sweep never finds it free.
func lock(dir string) error {
	pending := filepath.Join(dir, lockFile+".new")
	fd, err := unix.Open(pending, unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	if err := unix.Flock(fd, unix.LOCK_EX); err != nil {
		return err
	}
	return os.Rename(pending, filepath.Join(dir, lockFile))
}

// sweep finishes the work of supervisors that were themselves killed.
func sweep() {
	locks, _ := filepath.Glob(filepath.Join(os.TempDir(), dirPrefix+"*", lockFile))
	for _, path := range locks {
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		var stat unix.Stat_t
		ours := unix.Fstat(int(file.Fd()), &stat) == nil && int(stat.Uid) == os.Geteuid()
		if ours && unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
			_ = remove(filepath.Dir(path))
		}
		_ = file.Close()
	}
}

func remove(dir string) error {
	if err := removeCgroups(dir); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}
