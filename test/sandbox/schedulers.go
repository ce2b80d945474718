package sandbox

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// idleSchedulers is a layer of every farnode's config. Tests name one of these schedulers, which no cluster has, to keep a
// copy off the remote's node or to play that node themselves. Without a mapping, the name would stay on the host.
const idleSchedulers = `apiVersion: farnode.dev/v1alpha1
kind: Config
mappings:
  schedulers: [{name: nobody}, {name: none}, {name: played}]
`

// lacksSchedulers says, by the path of a farnode, whether it is a release that has no such key and forwards every name.
var lacksSchedulers sync.Map

// keepIdleSchedulers writes that layer into dir, and returns the flags that make a farnode read it.
func keepIdleSchedulers(t T, binary, dir string) []string {
	t.Helper()
	file := filepath.Join(dir, "schedulers.yaml")
	check(t, os.WriteFile(file, []byte(idleSchedulers), 0o600))
	lacks, known := lacksSchedulers.Load(binary)
	if !known {
		// It fails either way, as it is given nothing to render.
		complaint, _ := exec.Command(binary, "render", "--node-name", "any", "--config", file, "-f", "-").CombinedOutput()
		lacks = bytes.Contains(complaint, []byte(`unknown field "schedulers"`))
		lacksSchedulers.Store(binary, lacks)
	}
	if lacks == true {
		return nil
	}
	return []string{"--config", file}
}
