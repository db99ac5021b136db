package devstack

import "syscall"

// dieWithParent has the kernel signal the child when its parent ends, even by SIGKILL.
func dieWithParent(attr *syscall.SysProcAttr, signal syscall.Signal) {
	attr.Pdeathsig = signal
}
