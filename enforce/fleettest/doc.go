// Package fleettest tests gates on PostgreSQL, as separate processes whose
// network and database fail. It has nothing to import.
package fleettest
