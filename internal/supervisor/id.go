package supervisor

import (
	"crypto/rand"
	"strings"

	"remit/internal/contract"
)

// IDLength is the length of an id from [NewID].
const IDLength = 8

// NewID returns 40 random bits as letters and digits that are easy to type.
func NewID() string { return strings.ToLower(rand.Text()[:IDLength]) }

// NewLeaseID returns the id of a new lease.
func NewLeaseID() contract.LeaseID { return contract.LeaseID("l-" + NewID()) }
