package schema

import "time"

// The Overview adds up what a user may see.
type Overview struct {
	ProductName    string `json:"product_name"`
	ProductVersion string `json:"product_version"`
	// Tools choose what to ask for by these two.
	RabbitMQVersion   string `json:"rabbitmq_version"`
	ManagementVersion string `json:"management_version"`

	// Some releases of rabbitmqadmin refuse an overview without these. Leveret has no Erlang,
	// and no queue of statistics, so they are always empty.
	ErlangVersion     string `json:"erlang_version"`
	ErlangFullVersion string `json:"erlang_full_version"`
	StatisticsBacklog int    `json:"statistics_db_event_queue"`

	ClusterName      string         `json:"cluster_name"`
	RatesMode        string         `json:"rates_mode"`
	DefaultQueueType string         `json:"default_queue_type"`
	ExchangeTypes    []ExchangeType `json:"exchange_types"`
	MessageStats     *MessageStats  `json:"message_stats"`
	ChurnRates       Churn          `json:"churn_rates"`
	QueueTotals      Totals         `json:"queue_totals"`
	ObjectTotals     ObjectTotals   `json:"object_totals"`
	Damaged          DamageReport   `json:"damaged,omitzero"`
	// Only a user with the tag monitoring gets these.
	Node      string     `json:"node,omitempty"`
	Listeners []Listener `json:"listeners,omitempty"`
	Cluster   *Cluster   `json:"cluster,omitempty"` // nil on a single node
}

// ObjectTotals count the objects of each kind.
type ObjectTotals struct {
	Connections int `json:"connections"`
	Channels    int `json:"channels"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
	Consumers   int `json:"consumers"`
}

// An ExchangeType is one that can be declared.
type ExchangeType struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Enabled     bool   `json:"enabled"`
}

// A Listener is a port that the broker serves.
type Listener struct {
	Node      string `json:"node"`
	Protocol  string `json:"protocol"`
	IPAddress string `json:"ip_address"`
	Port      uint16 `json:"port"`
	TLS       bool   `json:"tls"`
}

// A Node is a row of /api/nodes.
type Node struct {
	Name       string    `json:"name"`
	Type       string    `json:"type"`
	Running    bool      `json:"running"`
	Partitions [0]string `json:"partitions"`

	*NodeState    // of one that is running
	*ProcessState // of one that is running, once it has told
	*Churn        // of a single node, or a cluster's leader

	// Of a cluster's member.
	Term uint64 `json:"term,omitempty"`
	*Membership
}

// NodeState is what is known of any node that runs.
type NodeState struct {
	Uptime        int64          `json:"uptime"` // milliseconds
	DiskFree      int64          `json:"disk_free"`
	DiskFreeLimit int64          `json:"disk_free_limit"`
	DiskFreeAlarm bool           `json:"disk_free_alarm"`
	ExchangeTypes []ExchangeType `json:"exchange_types"`

	RabbitMQVersion string `json:"rabbitmq_version"`
	RatesMode       string `json:"rates_mode"`
	// Leveret has no plugins, and no maintenance mode.
	Plugins [0]string `json:"enabled_plugins"`
	Drained bool      `json:"being_drained"`
}

// ProcessState is a node's process, in the words that RabbitMQ has for Erlang's.
type ProcessState struct {
	OSPid      string `json:"os_pid"`
	Processors int    `json:"processors"`
	RunQueue   int    `json:"run_queue"`
	ProcUsed   int    `json:"proc_used"`
	ProcTotal  int    `json:"proc_total"`
	FDUsed     int    `json:"fd_used"`
	FDTotal    int    `json:"fd_total"`
	MemUsed    int64  `json:"mem_used"`
	MemLimit   int64  `json:"mem_limit"` // where the alarm is raised
	MemAlarm   bool   `json:"mem_alarm"`
}

// NodeMemory is the answer of /api/nodes/NAME/memory.
type NodeMemory struct {
	Memory *MemoryUse `json:"memory"` // nil for a node that is not running
}

// MemoryUse divides a node's memory into RabbitMQ's parts.
type MemoryUse struct {
	InUse       int64        `json:"other_system"`
	Unused      int64        `json:"allocated_unused"`
	Unallocated int64        `json:"reserved_unallocated"`
	Total       MemoryTotals `json:"total"`
	Strategy    string       `json:"strategy"` // names the total that is mem_used
	ErlangMemory
}

// MemoryTotals are three measures of all that a node uses.
type MemoryTotals struct {
	InUse     int64 `json:"erlang"`
	Allocated int64 `json:"allocated"`
	Resident  int64 `json:"rss"`
}

// ErlangMemory is the parts that are Erlang's processes and tables. Leveret has none, so
// they are always 0, but rabbitmqadmin refuses an answer that lacks one.
type ErlangMemory struct {
	ConnectionReaders             int64 `json:"connection_readers"`
	ConnectionWriters             int64 `json:"connection_writers"`
	ConnectionChannels            int64 `json:"connection_channels"`
	ConnectionOther               int64 `json:"connection_other"`
	QueueProcs                    int64 `json:"queue_procs"`
	QuorumQueueProcs              int64 `json:"quorum_queue_procs"`
	StreamQueueProcs              int64 `json:"stream_queue_procs"`
	StreamQueueReplicaReaderProcs int64 `json:"stream_queue_replica_reader_procs"`
	StreamQueueCoordinatorProcs   int64 `json:"stream_queue_coordinator_procs"`
	Plugins                       int64 `json:"plugins"`
	MetadataStore                 int64 `json:"metadata_store"`
	OtherProc                     int64 `json:"other_proc"`
	Metrics                       int64 `json:"metrics"`
	MgmtDB                        int64 `json:"mgmt_db"`
	Mnesia                        int64 `json:"mnesia"`
	QuorumETS                     int64 `json:"quorum_ets"`
	MetadataStoreETS              int64 `json:"metadata_store_ets"`
	OtherETS                      int64 `json:"other_ets"`
	Binary                        int64 `json:"binary"`
	MsgIndex                      int64 `json:"msg_index"`
	Code                          int64 `json:"code"`
	Atom                          int64 `json:"atom"`
}

// Named is an object with only a name, such as the cluster.
type Named struct {
	Name string `json:"name"`
}

// A DeprecatedFeature is one that RabbitMQ is withdrawing, and what Leveret does about it.
type DeprecatedFeature struct {
	Name        string `json:"name"`
	Description string `json:"desc"`
	State       string `json:"state"`
	Phase       string `json:"deprecation_phase"`
	Provider    string `json:"provided_by"`
	DocURL      string `json:"doc_url"` // empty, as RabbitMQ's is for a feature with no page
}

// The statuses of a health check.
const (
	HealthOK     = "ok"
	HealthFailed = "failed"
)

// Health is the answer of a health check. Each check fills in its own details.
type Health struct {
	Status    string               `json:"status"`
	Reason    string               `json:"reason,omitempty"`
	Alarms    []Alarm              `json:"alarms,omitempty"`
	Damaged   DamageReport         `json:"damaged,omitzero"`
	Port      uint16               `json:"port,omitempty"`
	Ports     []uint16             `json:"ports,omitempty"`
	Protocols []string             `json:"protocols,omitempty"`
	Expired   []ExpiredCertificate `json:"expired,omitempty"`
	Missing   any                  `json:"missing,omitempty"` // a port, or a list of protocols
}

// An Alarm names the resource that a node is short of.
type Alarm struct {
	Node     string `json:"node"`
	Resource string `json:"resource"`
}

// An ExpiredCertificate is one that expires within the time that a check names.
type ExpiredCertificate struct {
	Subject   string    `json:"subject"`
	ExpiresOn time.Time `json:"certificate_expires_on"`
}

// An Error is the answer to a request that was refused.
type Error struct {
	Kind   string `json:"error"`
	Reason string `json:"reason"`
	// Explanation says when and why an object that is not found was deleted. It is a
	// member of its own because clients compare the other two with RabbitMQ's.
	Explanation string `json:"explanation,omitempty"`
}
