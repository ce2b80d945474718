package programs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Conda returns the prefix of a cached environment that holds these conda-forge packages.
func (s *Store) Conda(name string, packages ...string) (string, error) {
	list := strings.Join(packages, " ")
	return s.Cached(name+"-"+Digest(list), "installing "+name+" from conda-forge", func(prefix string) error {
		for _, installer := range []string{"micromamba", "mamba", "conda"} {
			if _, err := exec.LookPath(installer); err != nil {
				continue
			}
			args := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
			cmd := exec.Command(installer, append(args, packages...)...)
			// Left to themselves, the installers write to the home directory.
			own := filepath.Join(s.Cache, "conda")
			cmd.Env = append(os.Environ(), "MAMBA_ROOT_PREFIX="+own, "CONDA_PKGS_DIRS="+filepath.Join(own, "pkgs"),
				"XDG_CACHE_HOME="+own, "CONDA_REGISTER_ENVS=false")
			if home, err := os.UserHomeDir(); err == nil && installer != "conda" {
				// These two always list a new environment in ~/.conda. The user's settings must still apply.
				cmd.Env = append(cmd.Env, "HOME="+own)
				if err := linkSettings(home, own); err != nil {
					return err
				}
			}
			return s.locked("conda", func() error {
				_, err := s.output(cmd)
				return err
			})
		}
		return fmt.Errorf("put micromamba, mamba or conda on PATH, so that these packages can be installed: %s", list)
	})
}

func linkSettings(home, standIn string) error {
	if err := os.MkdirAll(standIn, 0o755); err != nil {
		return err
	}
	for _, name := range []string{".condarc", ".mambarc"} {
		if _, err := os.Stat(filepath.Join(home, name)); err != nil {
			continue
		}
		if err := os.Symlink(filepath.Join(home, name), filepath.Join(standIn, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// Digest is a short name for everything that decides the content of a cache entry.
func Digest(inputs ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(inputs, "\x00")))
	return fmt.Sprintf("%x", sum[:5])
}
