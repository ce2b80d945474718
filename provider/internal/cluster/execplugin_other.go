//go:build !unix

package cluster

import "os/exec"

// endWithChildren ends only the command itself here.
func endWithChildren(*exec.Cmd, bool) (reap func()) { return func() {} }
