//go:build !race

package crash_test

// stride thins the cases out. See race_test.go.
const stride = 1
