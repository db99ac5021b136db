//go:build !linux

package devstack

import "syscall"

// dieWithParent does nothing: macOS has no parent-death signal, so only Close stops the child.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}
