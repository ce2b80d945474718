package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Busybox writes the layer that every image starts from: the machine's static busybox and a minimal tree.
func Busybox(path string) (Layer, error) {
	program, err := exec.LookPath("busybox")
	if err != nil {
		return Layer{}, err
	}
	binary, err := os.ReadFile(program)
	if err != nil {
		return Layer{}, err
	}
	applets, err := exec.Command(program, "--list").Output()
	if err != nil {
		return Layer{}, fmt.Errorf("listing busybox's applets: %w", err)
	}
	file, err := os.Create(path)
	if err != nil {
		return Layer{}, err
	}
	archive := tar.NewWriter(file)
	add := func(header tar.Header, content []byte) {
		header.Size = int64(len(content))
		err = errors.Join(err, archive.WriteHeader(&header))
		if len(content) > 0 {
			_, writeErr := archive.Write(content)
			err = errors.Join(err, writeErr)
		}
	}
	for _, dir := range []string{"bin/", "etc/", "usr/", "usr/bin/"} {
		add(tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}, nil)
	}
	add(tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}, nil)
	add(tar.Header{Name: "etc/passwd", Mode: 0o644}, []byte("root:x:0:0::/tmp:/bin/sh\n"))
	add(tar.Header{Name: "etc/group", Mode: 0o644}, []byte("root:x:0:\n"))
	add(tar.Header{Name: "bin/busybox", Mode: 0o755}, binary)
	add(tar.Header{Typeflag: tar.TypeSymlink, Name: "usr/bin/env", Linkname: "/bin/busybox"}, nil)
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			add(tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox"}, nil)
		}
	}
	return Layer{Path: path}, errors.Join(err, archive.Close(), file.Close())
}
