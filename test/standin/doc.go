// Package standin plays Dask's operator, which the sandbox cannot build from a Go module.
//
// It makes the same objects as the real one, with the same names, labels and chain of owners, and
// writes the same statuses. It runs no Dask, makes no Service, and does not scale.
package standin
