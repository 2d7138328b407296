package wire

// The id of each method.
const (
	ConnectionStartID          MethodID = 10<<16 | 10
	ConnectionStartOkID        MethodID = 10<<16 | 11
	ConnectionSecureID         MethodID = 10<<16 | 20
	ConnectionSecureOkID       MethodID = 10<<16 | 21
	ConnectionTuneID           MethodID = 10<<16 | 30
	ConnectionTuneOkID         MethodID = 10<<16 | 31
	ConnectionOpenID           MethodID = 10<<16 | 40
	ConnectionOpenOkID         MethodID = 10<<16 | 41
	ConnectionCloseID          MethodID = 10<<16 | 50
	ConnectionCloseOkID        MethodID = 10<<16 | 51
	ConnectionBlockedID        MethodID = 10<<16 | 60
	ConnectionUnblockedID      MethodID = 10<<16 | 61
	ConnectionUpdateSecretID   MethodID = 10<<16 | 70
	ConnectionUpdateSecretOkID MethodID = 10<<16 | 71

	ChannelOpenID    MethodID = 20<<16 | 10
	ChannelOpenOkID  MethodID = 20<<16 | 11
	ChannelFlowID    MethodID = 20<<16 | 20
	ChannelFlowOkID  MethodID = 20<<16 | 21
	ChannelCloseID   MethodID = 20<<16 | 40
	ChannelCloseOkID MethodID = 20<<16 | 41

	ExchangeDeclareID   MethodID = 40<<16 | 10
	ExchangeDeclareOkID MethodID = 40<<16 | 11
	ExchangeDeleteID    MethodID = 40<<16 | 20
	ExchangeDeleteOkID  MethodID = 40<<16 | 21
	ExchangeBindID      MethodID = 40<<16 | 30
	ExchangeBindOkID    MethodID = 40<<16 | 31
	ExchangeUnbindID    MethodID = 40<<16 | 40
	ExchangeUnbindOkID  MethodID = 40<<16 | 51

	QueueDeclareID   MethodID = 50<<16 | 10
	QueueDeclareOkID MethodID = 50<<16 | 11
	QueueBindID      MethodID = 50<<16 | 20
	QueueBindOkID    MethodID = 50<<16 | 21
	QueuePurgeID     MethodID = 50<<16 | 30
	QueuePurgeOkID   MethodID = 50<<16 | 31
	QueueDeleteID    MethodID = 50<<16 | 40
	QueueDeleteOkID  MethodID = 50<<16 | 41
	QueueUnbindID    MethodID = 50<<16 | 50
	QueueUnbindOkID  MethodID = 50<<16 | 51

	BasicQosID          MethodID = 60<<16 | 10
	BasicQosOkID        MethodID = 60<<16 | 11
	BasicConsumeID      MethodID = 60<<16 | 20
	BasicConsumeOkID    MethodID = 60<<16 | 21
	BasicCancelID       MethodID = 60<<16 | 30
	BasicCancelOkID     MethodID = 60<<16 | 31
	BasicPublishID      MethodID = 60<<16 | 40
	BasicReturnID       MethodID = 60<<16 | 50
	BasicDeliverID      MethodID = 60<<16 | 60
	BasicGetID          MethodID = 60<<16 | 70
	BasicGetOkID        MethodID = 60<<16 | 71
	BasicGetEmptyID     MethodID = 60<<16 | 72
	BasicAckID          MethodID = 60<<16 | 80
	BasicRejectID       MethodID = 60<<16 | 90
	BasicRecoverAsyncID MethodID = 60<<16 | 100
	BasicRecoverID      MethodID = 60<<16 | 110
	BasicRecoverOkID    MethodID = 60<<16 | 111
	BasicNackID         MethodID = 60<<16 | 120
	BasicOriginID       MethodID = 60<<16 | 1000

	ConfirmSelectID   MethodID = 85<<16 | 10
	ConfirmSelectOkID MethodID = 85<<16 | 11

	TxSelectID     MethodID = 90<<16 | 10
	TxSelectOkID   MethodID = 90<<16 | 11
	TxCommitID     MethodID = 90<<16 | 20
	TxCommitOkID   MethodID = 90<<16 | 21
	TxRollbackID   MethodID = 90<<16 | 30
	TxRollbackOkID MethodID = 90<<16 | 31
)

var methods = map[MethodID]struct {
	name  string
	empty func() Method
}{
	ConnectionStartID:          {"connection.start", func() Method { return new(ConnectionStart) }},
	ConnectionStartOkID:        {"connection.start-ok", func() Method { return new(ConnectionStartOk) }},
	ConnectionSecureID:         {"connection.secure", func() Method { return new(ConnectionSecure) }},
	ConnectionSecureOkID:       {"connection.secure-ok", func() Method { return new(ConnectionSecureOk) }},
	ConnectionTuneID:           {"connection.tune", func() Method { return new(ConnectionTune) }},
	ConnectionTuneOkID:         {"connection.tune-ok", func() Method { return new(ConnectionTuneOk) }},
	ConnectionOpenID:           {"connection.open", func() Method { return new(ConnectionOpen) }},
	ConnectionOpenOkID:         {"connection.open-ok", func() Method { return new(ConnectionOpenOk) }},
	ConnectionCloseID:          {"connection.close", func() Method { return new(ConnectionClose) }},
	ConnectionCloseOkID:        {"connection.close-ok", func() Method { return new(ConnectionCloseOk) }},
	ConnectionBlockedID:        {"connection.blocked", func() Method { return new(ConnectionBlocked) }},
	ConnectionUnblockedID:      {"connection.unblocked", func() Method { return new(ConnectionUnblocked) }},
	ConnectionUpdateSecretID:   {"connection.update-secret", func() Method { return new(ConnectionUpdateSecret) }},
	ConnectionUpdateSecretOkID: {"connection.update-secret-ok", func() Method { return new(ConnectionUpdateSecretOk) }},
	ChannelOpenID:              {"channel.open", func() Method { return new(ChannelOpen) }},
	ChannelOpenOkID:            {"channel.open-ok", func() Method { return new(ChannelOpenOk) }},
	ChannelFlowID:              {"channel.flow", func() Method { return new(ChannelFlow) }},
	ChannelFlowOkID:            {"channel.flow-ok", func() Method { return new(ChannelFlowOk) }},
	ChannelCloseID:             {"channel.close", func() Method { return new(ChannelClose) }},
	ChannelCloseOkID:           {"channel.close-ok", func() Method { return new(ChannelCloseOk) }},
	ExchangeDeclareID:          {"exchange.declare", func() Method { return new(ExchangeDeclare) }},
	ExchangeDeclareOkID:        {"exchange.declare-ok", func() Method { return new(ExchangeDeclareOk) }},
	ExchangeDeleteID:           {"exchange.delete", func() Method { return new(ExchangeDelete) }},
	ExchangeDeleteOkID:         {"exchange.delete-ok", func() Method { return new(ExchangeDeleteOk) }},
	ExchangeBindID:             {"exchange.bind", func() Method { return new(ExchangeBind) }},
	ExchangeBindOkID:           {"exchange.bind-ok", func() Method { return new(ExchangeBindOk) }},
	ExchangeUnbindID:           {"exchange.unbind", func() Method { return new(ExchangeUnbind) }},
	ExchangeUnbindOkID:         {"exchange.unbind-ok", func() Method { return new(ExchangeUnbindOk) }},
	QueueDeclareID:             {"queue.declare", func() Method { return new(QueueDeclare) }},
	QueueDeclareOkID:           {"queue.declare-ok", func() Method { return new(QueueDeclareOk) }},
	QueueBindID:                {"queue.bind", func() Method { return new(QueueBind) }},
	QueueBindOkID:              {"queue.bind-ok", func() Method { return new(QueueBindOk) }},
	QueuePurgeID:               {"queue.purge", func() Method { return new(QueuePurge) }},
	QueuePurgeOkID:             {"queue.purge-ok", func() Method { return new(QueuePurgeOk) }},
	QueueDeleteID:              {"queue.delete", func() Method { return new(QueueDelete) }},
	QueueDeleteOkID:            {"queue.delete-ok", func() Method { return new(QueueDeleteOk) }},
	QueueUnbindID:              {"queue.unbind", func() Method { return new(QueueUnbind) }},
	QueueUnbindOkID:            {"queue.unbind-ok", func() Method { return new(QueueUnbindOk) }},
	BasicQosID:                 {"basic.qos", func() Method { return new(BasicQos) }},
	BasicQosOkID:               {"basic.qos-ok", func() Method { return new(BasicQosOk) }},
	BasicConsumeID:             {"basic.consume", func() Method { return new(BasicConsume) }},
	BasicConsumeOkID:           {"basic.consume-ok", func() Method { return new(BasicConsumeOk) }},
	BasicCancelID:              {"basic.cancel", func() Method { return new(BasicCancel) }},
	BasicCancelOkID:            {"basic.cancel-ok", func() Method { return new(BasicCancelOk) }},
	BasicPublishID:             {"basic.publish", func() Method { return new(BasicPublish) }},
	BasicReturnID:              {"basic.return", func() Method { return new(BasicReturn) }},
	BasicDeliverID:             {"basic.deliver", func() Method { return new(BasicDeliver) }},
	BasicGetID:                 {"basic.get", func() Method { return new(BasicGet) }},
	BasicGetOkID:               {"basic.get-ok", func() Method { return new(BasicGetOk) }},
	BasicGetEmptyID:            {"basic.get-empty", func() Method { return new(BasicGetEmpty) }},
	BasicAckID:                 {"basic.ack", func() Method { return new(BasicAck) }},
	BasicRejectID:              {"basic.reject", func() Method { return new(BasicReject) }},
	BasicRecoverAsyncID:        {"basic.recover-async", func() Method { return new(BasicRecoverAsync) }},
	BasicRecoverID:             {"basic.recover", func() Method { return new(BasicRecover) }},
	BasicRecoverOkID:           {"basic.recover-ok", func() Method { return new(BasicRecoverOk) }},
	BasicNackID:                {"basic.nack", func() Method { return new(BasicNack) }},
	BasicOriginID:              {"basic.origin", func() Method { return new(BasicOrigin) }},
	ConfirmSelectID:            {"confirm.select", func() Method { return new(ConfirmSelect) }},
	ConfirmSelectOkID:          {"confirm.select-ok", func() Method { return new(ConfirmSelectOk) }},
	TxSelectID:                 {"tx.select", func() Method { return new(TxSelect) }},
	TxSelectOkID:               {"tx.select-ok", func() Method { return new(TxSelectOk) }},
	TxCommitID:                 {"tx.commit", func() Method { return new(TxCommit) }},
	TxCommitOkID:               {"tx.commit-ok", func() Method { return new(TxCommitOk) }},
	TxRollbackID:               {"tx.rollback", func() Method { return new(TxRollback) }},
	TxRollbackOkID:             {"tx.rollback-ok", func() Method { return new(TxRollbackOk) }},
}
