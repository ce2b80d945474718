package programs

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// A Tool is a Go program whose version is pinned by test/tools/<Name>/go.mod.
type Tool struct {
	Name, Module string
	// Command picks the program in the module's cmd directory, where the go.mod has several.
	Command string
	// CRDDir is where an operator's module keeps its CRDs.
	CRDDir string
	// Symlink is a link in the tool's repository that the program needs, and SymlinkTarget its content. A Go module holds no links.
	Symlink, SymlinkTarget string
	// Optimised is for programs whose speed matters more than the time to build them.
	Optimised bool
}

// The tools.
var (
	Etcd             = Tool{Name: "etcd", Module: "go.etcd.io/etcd/server/v3", Optimised: true}
	KubeRay          = Tool{Name: "kuberay", Module: "github.com/ray-project/kuberay/ray-operator", CRDDir: "config/crd/bases"}
	TrainingOperator = Tool{Name: "training-operator", Module: "github.com/kubeflow/training-operator", CRDDir: "manifests/base/crds"}
	SparkOperator    = Tool{Name: "spark-operator", Module: "github.com/kubeflow/spark-operator/v2", CRDDir: "config/crd/bases"}
	MetricsServer    = Tool{Name: "metrics-server", Module: "sigs.k8s.io/metrics-server"}
)

// Build returns the path of the tool's binary.
func (s *Store) Build(tool Tool) (string, error) {
	dir := s.toolDir(tool)
	pins, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return "", err
	}
	name, program := tool.Name, "tool"
	if tool.Command != "" {
		name, program = tool.Command, tool.Module+"/cmd/"+tool.Command
	}
	return s.Cached(name+"-"+Digest(string(pins)), "building "+name, func(path string) error {
		if tool.Symlink != "" {
			dir = path + ".source"
			defer func() { _ = os.RemoveAll(dir) }()
			if err := s.copyWithSymlink(tool, dir); err != nil {
				return err
			}
		}
		args := []string{"build", "-o", path, "-ldflags=-s -w"}
		if !tool.Optimised {
			args = append(args, "-gcflags=all=-N -l -dwarf=false")
		}
		_, err := s.output(goCommand(dir, append(args, program)...))
		return err
	})
}

// copyWithSymlink makes dir a copy of the tool's directory that builds from a copy of its module, since Go's module cache is read-only.
func (s *Store) copyWithSymlink(tool Tool, dir string) error {
	source, err := s.Source(tool)
	if err != nil {
		return err
	}
	module := filepath.Join(dir, "module")
	err = errors.Join(
		os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(s.toolDir(tool))), os.CopyFS(module, os.DirFS(source)),
		os.Symlink(tool.SymlinkTarget, filepath.Join(module, tool.Symlink)))
	if err != nil {
		return err
	}
	_, err = s.output(goCommand(dir, "mod", "edit", "-replace="+tool.Module+"=./module"))
	return err
}

// Download fetches the modules that Build needs, so that it can overlap with another build.
func (s *Store) Download(tool Tool) error {
	_, err := s.output(goCommand(s.toolDir(tool), "list", "-deps", "tool"))
	return err
}

// DownloadFarnode fetches every module that the Dockerfile would, since its build in the sandbox has no network.
func (s *Store) DownloadFarnode() error {
	_, err := s.output(goCommand(s.Repository, "mod", "download"))
	return err
}

// Source returns the directory of the tool's module, which it downloads without its dependencies.
func (s *Store) Source(tool Tool) (string, error) {
	if _, err := s.output(goCommand(s.toolDir(tool), "mod", "download", tool.Module)); err != nil {
		return "", err
	}
	return s.output(goCommand(s.toolDir(tool), "list", "-m", "-f", "{{.Dir}}", tool.Module))
}

// Farnode builds the product from the checkout, into dir.
func (s *Store) Farnode(dir string, race bool) (string, error) {
	path := filepath.Join(dir, "farnode")
	cmd := goCommand(s.Repository, "build", "-o", path, "-tags=grpcnotrace", "-ldflags=-s -w")
	if race {
		cmd.Args, cmd.Env = append(cmd.Args, "-race"), append(cmd.Env, "CGO_ENABLED=1")
	}
	cmd.Args = append(cmd.Args, "./cmd/farnode")
	return path, Announce("building farnode", func() error {
		_, err := s.output(cmd)
		return err
	})
}

// TestProgram builds one of those in test/sandbox, such as peer, into dir.
func (s *Store) TestProgram(dir, name string) (string, error) {
	path := filepath.Join(dir, name)
	_, err := s.output(goCommand(filepath.Join(s.Repository, "test"), "build", "-o", path, "-ldflags=-s -w", "./sandbox/"+name))
	return path, err
}

func (s *Store) toolDir(tool Tool) string {
	return filepath.Join(s.Repository, "test/tools", tool.Name)
}

func goCommand(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	// Trading memory for fewer collections makes the compiler markedly faster.
	cmd.Env = append(cmd.Env, "GOGC=400")
	return cmd
}
