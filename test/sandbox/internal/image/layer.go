package image

import (
	"archive/tar"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A Layer is an uncompressed tar file.
type Layer struct{ Path string }

// A Builder adds entries to a layer. After an error it does nothing, and NewLayer reports that error.
type Builder struct {
	archive *tar.Writer
	added   map[string]bool
	err     error
}

// NewLayer writes the layer that fill describes.
func NewLayer(path string, fill func(*Builder)) (Layer, error) {
	file, err := os.Create(path)
	if err != nil {
		return Layer{}, err
	}
	b := &Builder{archive: tar.NewWriter(file), added: map[string]bool{}}
	fill(b)
	return Layer{Path: path}, errors.Join(b.err, b.archive.Close(), file.Close())
}

// Dir adds a directory.
func (b *Builder) Dir(name string, mode int64) {
	b.add(tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: mode}, nil)
}

// File adds a file.
func (b *Builder) File(name string, mode int64, content []byte) {
	b.add(tar.Header{Name: name, Mode: mode, Size: int64(len(content))}, content)
}

// Symlink adds a symbolic link.
func (b *Builder) Symlink(name, target string) {
	b.add(tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}, nil)
}

// Tree adds what is in the machine's directory source, below target.
func (b *Builder) Tree(source, target string) {
	b.fail(fs.WalkDir(os.DirFS(source), ".", func(relative string, entry fs.DirEntry, err error) error {
		if err != nil || relative == "." {
			return err
		}
		from, to := filepath.Join(source, relative), filepath.Join(target, relative)
		switch entry.Type() {
		case fs.ModeDir:
			b.Dir(to, 0o755)
		case fs.ModeSymlink:
			link, err := os.Readlink(from)
			b.fail(err)
			b.Symlink(to, link)
		default:
			b.copy(from, to)
		}
		return b.err
	}))
}

// glibcParts are loaded on demand, or are needed by programs built against an older glibc.
var glibcParts = []string{
	"libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1",
	"libresolv.so.2", "libnss_dns.so.2", "libnss_files.so.2",
}

// Program adds one of the machine's programs, and unless it is static the libraries that it loads and the rest of glibc.
func (b *Builder) Program(program, name string) {
	path, err := exec.LookPath(program)
	b.fail(err)
	b.copy(path, name)
	if isStatic(path) {
		return
	}
	libraries, err := exec.Command("ldd", path).Output()
	if err != nil {
		b.fail(fmt.Errorf("listing the libraries of %s: %w", path, err))
	}
	for library := range strings.FieldsSeq(string(libraries)) {
		if !filepath.IsAbs(library) {
			continue
		}
		b.copy(library, library)
		if filepath.Base(library) != "libc.so.6" {
			continue
		}
		for _, part := range glibcParts {
			part = filepath.Join(filepath.Dir(library), part)
			if _, err := os.Stat(part); err == nil {
				b.copy(part, part)
			}
		}
	}
}

func isStatic(program string) bool {
	file, err := elf.Open(program)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP })
}

// copy keeps the time of modification, by which Python judges its compiled files.
func (b *Builder) copy(source, name string) {
	info, err := os.Stat(source)
	if err != nil {
		b.fail(err)
		return
	}
	content, err := os.ReadFile(source)
	b.fail(err)
	b.add(tar.Header{
		Name: name, Mode: int64(info.Mode().Perm()), Size: int64(len(content)), ModTime: info.ModTime().Truncate(time.Second),
	}, content)
}

func (b *Builder) add(header tar.Header, content []byte) {
	header.Name = strings.TrimPrefix(filepath.Clean(header.Name), "/")
	if b.err != nil || b.added[header.Name] {
		return
	}
	b.added[header.Name] = true
	b.err = b.archive.WriteHeader(&header)
	if b.err == nil {
		_, b.err = b.archive.Write(content)
	}
}

func (b *Builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}
