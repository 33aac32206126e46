package cli

import (
	"cmp"
	"errors"
	"net/http"
	"os"

	"github.com/go-logr/zapr"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/stackop/stackop/controllers"
	"github.com/stackop/stackop/internal/install"
	"github.com/stackop/stackop/internal/secrets"
	"github.com/stackop/stackop/internal/version"
)

// envListen is read by the health probe too, which a flag on the service would not reach.
const envListen = "STACKOP_LISTEN"

func newController(s *session) *cobra.Command {
	var (
		options        controllers.ServeOptions
		probing, debug bool
	)
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run one controller; this is what the installed service runs",
		Long: `Run one controller until SIGTERM, against the manager that DOCKER_HOST names, or
the local one. It logs JSON to standard error.`,
		Example:           "  stackop controller --listen 127.0.0.1:8080",
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("host") || cmd.Flags().Changed("context") {
				return usageError(cmd,
					errors.New("a controller finds its manager by DOCKER_HOST alone, and takes no --host or --context"))
			}
			if probing {
				return probe(cmd.Context(), options.Listen, "/healthz", http.StatusOK)
			}
			options.Image, options.Node = os.Getenv(install.EnvImage), os.Getenv(install.EnvNode)
			options.Version = version.String()
			options.Log = zapr.NewLogger(s.jsonLogger(debug))
			if err := controllers.Serve(cmd.Context(), options); err != nil {
				options.Log.Error(err, "The controller has stopped")
				return &exitError{code: exitOther}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", cmp.Or(os.Getenv(envListen), ":8080"),
		"`ADDRESS` of /metrics, /healthz and /readyz; also "+envListen)
	flags.StringVar(&options.HookListen, "git-webhook-listen", os.Getenv(install.EnvHookListen),
		"`ADDRESS` at which to take push webhooks (default: none); also "+install.EnvHookListen)
	flags.StringVar(&options.SecretsDir, "secrets-dir", secrets.SecretsDir,
		"`DIRECTORY` of the key, the registry logins and the webhook's URL")
	flags.BoolVar(&probing, "probe", false, "Ask a running controller's /healthz, and exit 0 if it is healthy")
	flags.BoolVar(&debug, "debug", false, "Log more")
	return cmd
}

func (s *session) jsonLogger(debug bool) *zap.Logger {
	encoding := zap.NewProductionEncoderConfig()
	encoding.EncodeTime, encoding.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	level := zapcore.InfoLevel
	if debug {
		level = zapcore.DebugLevel
	}
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(encoding), zapcore.Lock(zapcore.AddSync(s.stderr)), level))
}
