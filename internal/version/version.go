// Package version is the number of this release.
package version

// Number is Leveret's version.
const Number = "0.1.0"
