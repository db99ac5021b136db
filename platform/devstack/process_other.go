//go:build !linux

package devstack

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// dieWithParent does nothing: macOS has no parent-death signal, so only Close stops the child.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}

func childrenOf(parent int) (children []int, err error) {
	table, err := exec.Command("ps", "-A", "-o", "pid=", "-o", "ppid=").Output() //nolint:noctx // It ends at once.
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) == 2 && fields[1] == strconv.Itoa(parent) {
			if pid, err := strconv.Atoi(fields[0]); err == nil {
				children = append(children, pid)
			}
		}
	}
	return children, err
}
