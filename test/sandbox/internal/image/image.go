// Package image makes container images from directories, with no registry and no container engine.
package image

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
)

// An Image is a stack of layers with a name.
type Image struct {
	Name    string
	Layers  []Layer
	Command []string
	// IsEntrypoint makes Command the entrypoint, to which a pod may add arguments.
	IsEntrypoint bool
	// Args are an entrypoint's arguments for a pod that gives none.
	Args []string
	// User defaults to root. Env is added to PATH.
	User string
	Env  []string
}

// Export writes the image in the format of docker save, which containerd imports.
func (i Image) Export(w io.Writer) error {
	archive := tar.NewWriter(w)
	var names, digests []string
	for n, layer := range i.Layers {
		name := fmt.Sprintf("layer%d.tar", n)
		digest, err := addLayer(archive, name, layer)
		if err != nil {
			return err
		}
		names, digests = append(names, name), append(digests, digest)
	}
	env := append([]string{"PATH=/opt/env/bin:/usr/local/bin:/usr/bin:/bin"}, i.Env...)
	entrypoint, args := i.Command, i.Args
	if !i.IsEntrypoint {
		entrypoint, args = nil, i.Command
	}
	type object = map[string]any
	return errors.Join(
		addJSON(archive, "config.json", object{
			"architecture": runtime.GOARCH,
			"os":           "linux",
			"config":       object{"Env": env, "Entrypoint": entrypoint, "Cmd": args, "User": i.User},
			"rootfs":       object{"type": "layers", "diff_ids": digests},
		}),
		addJSON(archive, "manifest.json", []object{{"Config": "config.json", "RepoTags": []string{i.Name}, "Layers": names}}),
		archive.Close())
}

func addLayer(archive *tar.Writer, name string, layer Layer) (digest string, err error) {
	file, err := os.Open(layer.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: info.Size()}); err != nil {
		return "", err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(archive, hash), file)
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), err
}

func addJSON(archive *tar.Writer, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err = archive.Write(data)
	return err
}
