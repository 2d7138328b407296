package vfs

import "errors"

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks an error after which nothing must be tried again, such as that of a sync:
// the kernel may have dropped the pages, and would report success. Final(nil) is nil.
func Final(err error) error {
	if err != nil {
		return finalError{err}
	}
	return nil
}

// IsFinal reports whether err holds an error that [Final] marked.
func IsFinal(err error) bool {
	_, ok := errors.AsType[finalError](err)
	return ok
}
