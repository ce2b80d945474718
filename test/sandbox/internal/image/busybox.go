package image

import (
	"debug/elf"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

// Busybox writes the layer that every image starts from: the machine's static busybox and a minimal tree.
// It can also run guest, a program that needs no libraries but may name a dynamic loader.
func Busybox(path, guest string) (Layer, error) {
	program, err := exec.LookPath("busybox")
	if err != nil {
		return Layer{}, err
	}
	applets, err := exec.Command(program, "--list").Output()
	if err != nil {
		return Layer{}, fmt.Errorf("listing busybox's applets: %w", err)
	}
	return NewLayer(path, func(b *Builder) {
		b.Dir("/tmp", 0o1777)
		b.File("/etc/passwd", 0o644, []byte("root:x:0:0::/tmp:/bin/sh\n"))
		b.File("/etc/group", 0o644, []byte("root:x:0:\n"))
		b.copy(program, "/bin/busybox")
		b.loaderOf(guest)
		b.Symlink("/usr/bin/env", "/bin/busybox")
		for applet := range strings.FieldsSeq(string(applets)) {
			b.Symlink("/bin/"+applet, "busybox")
		}
	})
}

func (b *Builder) loaderOf(program string) {
	file, err := elf.Open(program)
	if err != nil {
		b.fail(err)
		return
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, err := io.ReadAll(segment.Open())
			b.fail(err)
			loader := strings.TrimRight(string(name), "\x00")
			b.copy(loader, loader)
		}
	}
}
