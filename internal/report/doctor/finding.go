package doctor

// Finding is one entry in the document of `doctor`.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Level is how much a Finding matters.
type Level string

// The levels. Only a Problem keeps stackop from working.
const (
	Fine    Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)
