package client

import (
	"crypto/tls"
	"errors"
	"strings"

	"github.com/pawl-sql/pawl/internal/yt/bus"
	"github.com/pawl-sql/pawl/internal/yt/rpc"
)

// transportError gives a code to the failures that may pass. A wrong port or certificate will not.
func transportError(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if untrusted || errors.Is(err, bus.ErrEncryption) || errors.Is(err, bus.ErrNotBus) {
		return err
	}
	return rpc.Errorf(rpc.TransportError, "%v", err)
}

// Overloaded reports whether the cluster refused work, or took too long over it.
func Overloaded(err error) bool {
	return rpc.Has(err, rpc.Timeout, rpc.RequestQueueSizeLimitExceeded, rpc.Overloaded, rpc.MemoryPressure, rpc.SecurityRequestQueueFull, rpc.RequestThrottled)
}

// proxyFault reports whether another proxy might do better.
func proxyFault(err error) bool {
	return Overloaded(err) || rpc.Has(err, rpc.TransportError, rpc.Unavailable, rpc.PeerBanned, rpc.ProxyBanned)
}

// unregistered reports whether a proxy does not know of a consumer. Each learns of a new one in its
// own time, and until then answers with the code of a missing permission.
func unregistered(err error) bool {
	return rpc.Has(err, rpc.AuthorizationError) && strings.Contains(err.Error(), "is not registered for queue")
}

// Transient reports whether a read may be repeated, or a write tried again in a new transaction.
func Transient(err error) bool {
	return proxyFault(err) || unregistered(err) || rpc.Has(err, rpc.Canceled, rpc.TransientFailure,
		rpc.NoSuchTablet, rpc.TabletNotMounted, rpc.AllWritesDisabled, rpc.InvalidMountRevision, rpc.TableMountInfoNotReady,
		rpc.RowIsBlocked, rpc.BlockedRowWaitTimeout, rpc.NoSuchCell, rpc.ChunkIsNotPreloaded, rpc.NoInSyncReplicas,
		rpc.InvalidTabletState, rpc.WriteRetryIsImpossible, rpc.BackupInProgress, rpc.CellHasNoAssignedPeers, rpc.TabletServantIsNotActive,
		rpc.TabletResharded, rpc.ReadOnlySmoothMovementStage,
		rpc.TransactionLockConflict, rpc.ConsumerOffsetConflict, rpc.NoSuchTransaction, rpc.InvalidTransactionState,
		rpc.ParticipantFailedToPrepare, rpc.SomeParticipantsAreDown)
}

// TooLarge reports whether a transaction passed a limit of rows or age.
func TooLarge(err error) bool {
	return rpc.Has(err, rpc.TooManyRowsInTransaction, rpc.TooManyRowsInRowset, rpc.TransactionTooOld)
}
