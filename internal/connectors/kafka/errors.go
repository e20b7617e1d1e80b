package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
)

// classify gives the failure of a request the class that tells the engine what to do.
func classify(err error) error {
	code, answered := errors.AsType[*kerr.Error](err)
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, errNoToken):
		return err
	case distrusted:
		return fmt.Errorf("%w; check '%s.location'", err, trustStore)
	case hungUp:
		return connector.Mark(fmt.Errorf("%w; if this lasts, check '%s'", err, protocolOption), connector.ErrTransient)
	case !answered:
		return connector.Mark(err, connector.ErrTransient)
	}
	switch code {
	case kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState:
		return fmt.Errorf("%w; check '%s' and '%s'", err, jaasOption, mechanismOption)
	case kerr.ProducerFenced, kerr.InvalidProducerEpoch:
		return connector.Mark(err, connector.ErrFenced)
	case kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp:
		return connector.Mark(err, connector.ErrRejected)
	case kerr.InvalidTxnState, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.OutOfOrderSequenceNumber,
		kerr.ConcurrentTransactions, kerr.TransactionAbortable, kerr.TransactionCoordinatorFenced,
		kerr.OffsetOutOfRange, kerr.UnknownServerError:
		// A new producer epoch, or a new look at the partitions, cures or explains each of these.
		return connector.Mark(err, connector.ErrTransient)
	}
	if code.Retriable {
		return connector.Mark(err, connector.ErrTransient)
	}
	return err
}

// answer turns a broker's code, and its message if it sent one, into an error.
func answer(code int16, message *string) error {
	err := kerr.ErrorForCode(code)
	if err != nil && message != nil && *message != "" {
		err = fmt.Errorf("%w (%s)", err, *message)
	}
	return classify(err)
}

// isBusy reports whether a broker answered that it did nothing and will soon be ready.
func isBusy(err error) bool {
	code, _ := errors.AsType[*kerr.Error](err)
	return slices.Contains([]*kerr.Error{
		kerr.ConcurrentTransactions, kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable, kerr.NotCoordinator,
		kerr.LeaderNotAvailable, kerr.NotLeaderForPartition, kerr.UnknownTopicOrPartition, kerr.OffsetNotAvailable,
	}, code)
}

// whileBusy repeats a request that brokers are not ready for. One that got no answer is never repeated.
func whileBusy(ctx context.Context, patience time.Duration, request func() error) error {
	for began := time.Now(); ; {
		err := request()
		waited := time.Since(began)
		if !isBusy(err) || waited > patience {
			return err
		}
		if err := clock.Sleep(ctx, min(500*time.Microsecond+waited/4, 200*time.Millisecond)); err != nil {
			return err
		}
	}
}
