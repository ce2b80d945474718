package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/farnode/farnode/test/sandbox"
)

// A console is a running kubectl that the test types into and reads from.
type console struct {
	r      *rig
	cmd    *exec.Cmd
	input  io.WriteCloser
	exited chan struct{}

	mu     sync.Mutex
	output strings.Builder
}

// startConsole runs kubectl in the host namespace, on pipes.
func (r *rig) startConsole(args ...string) *console {
	r.Helper()
	c := r.newConsole(args)
	var err error
	c.input, err = c.cmd.StdinPipe()
	c.cmd.Stdout, c.cmd.Stderr = c, c
	r.must(err)
	return c.start()
}

// startTerminal is startConsole on a terminal of 24 rows and 80 columns.
func (r *rig) startTerminal(args ...string) *console {
	r.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	r.must(err)
	r.Cleanup(func() { _ = master.Close() })
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	r.must(errors.Join(err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)))
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	r.must(err)
	defer terminal.Close()

	c := r.newConsole(args)
	c.input, c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = master, terminal, terminal, terminal
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	c.resize(24, 80)
	go func() { _, _ = io.Copy(c, master) }()
	return c.start()
}

func (r *rig) newConsole(args []string) *console {
	return &console{
		r: r, cmd: r.host.KubectlCommand(r.Context(), append([]string{"--namespace", r.namespace}, args...)...),
		exited: make(chan struct{}),
	}
}

func (c *console) start() *console {
	c.r.Helper()
	c.r.must(c.cmd.Start())
	go func() {
		_ = c.cmd.Wait()
		close(c.exited)
	}()
	c.r.Cleanup(c.kill)
	return c
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Write(p)
}

func (c *console) printed() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.String()
}

func (c *console) send(text string) {
	c.r.Helper()
	_, err := io.WriteString(c.input, text)
	c.r.must(err)
}

func (c *console) resize(rows, columns uint16) {
	c.r.Helper()
	c.r.must(unix.IoctlSetWinsize(int(c.input.(*os.File).Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
}

// expect waits until all that was printed holds a match, and returns its groups. A terminal
// echoes what is typed, so expect something that the shell has to work out.
func (c *console) expect(pattern string) (groups []string) {
	c.r.Helper()
	sandbox.Eventually(c.r, func() error {
		groups = regexp.MustCompile(pattern).FindStringSubmatch(c.printed())
		return wantThat(groups != nil, "%s has not printed %s, only %q", c.cmd.Args[1:], pattern, c.printed())
	})
	return groups
}

func (c *console) exitCode() int {
	c.r.Helper()
	sandbox.Eventually(c.r, func() error {
		select {
		case <-c.exited:
			return nil
		default:
			return fmt.Errorf("%s still runs, and has printed %q", c.cmd.Args[1:], c.printed())
		}
	})
	return c.cmd.ProcessState.ExitCode()
}

func (c *console) kill() {
	_ = c.cmd.Process.Kill()
	<-c.exited
}
