// Package bridges is shovels and federation as an operator sees them: their parameters, who may
// set which, and their status. A bridge is a shovel or a federation link. Package bridge runs them.
//
// It calls spec and the packages under base. It does no I/O and has no locks.
// No error of its own quotes a URI, which may hold a password.
package bridges
