package rpc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Code is an error code of YTsaurus.
type Code int32

// The codes that Pawl raises or tells apart.
const (
	Generic                       Code = 1
	Canceled                      Code = 2
	Timeout                       Code = 3
	TransportError                Code = 100
	ProtocolError                 Code = 101
	NoSuchService                 Code = 102
	NoSuchMethod                  Code = 103
	Unavailable                   Code = 105
	RequestQueueSizeLimitExceeded Code = 108
	AuthenticationError           Code = 109
	InvalidCredentials            Code = 111
	PeerBanned                    Code = 115
	TransientFailure              Code = 116
	Overloaded                    Code = 118
	MemoryPressure                Code = 120
	SchemaViolation               Code = 307
	RowWeightLimitExceeded        Code = 308
	TimestampOutOfRange           Code = 313
	InvalidSchemaValue            Code = 314
	TooManyRowsInRowset           Code = 319
	TooManyValuesInRow            Code = 321
	DuplicateColumnInSchema       Code = 322
	MissingRequiredColumnInSchema Code = 323
	KeyCannotBeNaN                Code = 325
	StringLikeValueLengthExceeded Code = 326
	ResolveError                  Code = 500
	AlreadyExists                 Code = 501
	SecurityAuthenticationError   Code = 900
	AuthorizationError            Code = 901
	SecurityRequestQueueFull      Code = 904
	TransactionLockConflict       Code = 1700
	NoSuchTablet                  Code = 1701
	TabletNotMounted              Code = 1702
	AllWritesDisabled             Code = 1703
	InvalidMountRevision          Code = 1704
	InvalidTabletState            Code = 1706
	TableMountInfoNotReady        Code = 1707
	QueryInputRowCountLimit       Code = 1709
	QueryOutputRowCountLimit      Code = 1710
	RowIsBlocked                  Code = 1712
	BlockedRowWaitTimeout         Code = 1713
	TableMustBeSorted             Code = 1716
	TooManyRowsInTransaction      Code = 1717
	NoSuchCell                    Code = 1721
	RequestThrottled              Code = 1725
	TransactionTooOld             Code = 1729
	WriteRetryIsImpossible        Code = 1731
	BackupInProgress              Code = 1734
	ChunkIsNotPreloaded           Code = 1735
	NoInSyncReplicas              Code = 1736
	CellHasNoAssignedPeers        Code = 1737
	TabletServantIsNotActive      Code = 1740
	TabletResharded               Code = 1747
	ReadOnlySmoothMovementStage   Code = 1748
	ProxyBanned                   Code = 2100
	ConsumerOffsetConflict        Code = 3100
	NoSuchTransaction             Code = 11000
	InvalidTransactionState       Code = 11003
	ParticipantFailedToPrepare    Code = 11004
	SomeParticipantsAreDown       Code = 11005
)

// Error is a tree of errors. The code that matters is often that of an inner one.
type Error struct {
	Code    Code     `pb:"1!"`
	Message string   `pb:"2"`
	Inner   []*Error `pb:"4"`
}

// Errorf returns an error with the given code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	parts := []string{e.Message}
	if e.Code != Generic {
		parts[0] = fmt.Sprintf("%s (code %d)", e.Message, e.Code)
	}
	for _, inner := range e.Inner {
		parts = append(parts, inner.Error())
	}
	return strings.Join(parts, ": ")
}

func (e *Error) has(codes []Code) bool {
	return slices.Contains(codes, e.Code) || slices.ContainsFunc(e.Inner, func(inner *Error) bool { return inner.has(codes) })
}

// Has reports whether err holds one of the codes, at any depth.
func Has(err error, codes ...Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.has(codes)
}

// errorOf gives err the form that a reply carries: what was wrapped around a code goes outside it.
func errorOf(err error) *Error {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return &Error{Code: Generic, Message: err.Error()}
	}
	if context := strings.TrimSuffix(err.Error(), e.Error()); context != "" {
		return &Error{Code: Generic, Message: strings.TrimSuffix(context, ": "), Inner: []*Error{e}}
	}
	return e
}
