package engine

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
)

// dataFormat rises with any change that an older engine could not read, a change of Temporal's SQLite schema included.
const dataFormat = 1

func schemaVersion() string { return schema.Version + "/" + schema.VisibilityVersion }

func database(dir enginedir.Dir) *config.SQL {
	// Temporal puts the name into a URL as it is, so it must be escaped here.
	file := url.URL{Path: filepath.ToSlash(dir.Path("data", "temporal.db"))}
	return &config.SQL{
		PluginName:   sqlite.PluginName,
		DatabaseName: file.EscapedPath(),
		// A power cut can lose the last commits but not damage the file, and the journal has all that matters.
		ConnectAttributes: map[string]string{"mode": "rwc", "journal_mode": "wal", "synchronous": "normal"},
	}
}

// prepareData makes the data folder fit to use. Temporal neither migrates nor checks its SQLite schema, and every run
// can continue from its journal, so data that cannot be used is set aside whole, and never altered.
func prepareData(ctx context.Context, dir enginedir.Dir) (id, notice string, err error) {
	if _, err := os.Stat(dir.Path("data")); errors.Is(err, os.ErrNotExist) {
		id, err := createData(dir)
		return id, "", err
	}
	mark := dir.DataMark()
	if mark.ID != "" && mark.Format > dataFormat {
		return "", "", fmt.Errorf("the data in %s has format %d, from a newer Belay, and was left untouched; "+
			"upgrade Belay", dir, mark.Format)
	}
	problem := dataProblem(ctx, dir, mark)
	if problem == "" {
		return mark.ID, "", nil
	}

	aside := dir.Path("data." + time.Now().UTC().Format("20060102T150405.000"))
	if err := os.Rename(dir.Path("data"), aside); err != nil {
		return "", "", err
	}
	notice = fmt.Sprintf("The engine's data %s, and was moved to %s. No run is lost, "+
		"because runs are stored in the cluster.", problem, aside)
	id, err = createData(dir)
	return id, notice, err
}

// dataProblem says why the data cannot be used, or is empty if it can.
func dataProblem(ctx context.Context, dir enginedir.Dir, mark enginedir.DataMark) string {
	if mark.ID == "" {
		return "is damaged or incomplete"
	}
	if mark.Format < dataFormat || mark.Schema != schemaVersion() {
		return "is from another version of Belay"
	}
	if err := checkDatabase(ctx, database(dir).DatabaseName); err != nil {
		logs.Dropped(ctx, "checking the engine's database", err)
		return "is damaged"
	}
	return ""
}

func checkDatabase(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", "file:"+path+"?mode=rw")
	if err != nil {
		return err
	}
	defer db.Close()
	var result string
	if err := db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&result); err != nil {
		return err
	}
	if result != "ok" {
		return errors.New(result)
	}
	var namespaces int
	if err := db.QueryRowContext(ctx, "SELECT count(*) FROM namespaces").Scan(&namespaces); err != nil {
		return err
	}
	if namespaces == 0 {
		return errors.New("it has no namespace")
	}
	return nil
}

// createData makes a new data folder, or leaves none at all. It returns the data's ID.
func createData(dir enginedir.Dir) (string, error) {
	mark := enginedir.DataMark{Format: dataFormat, Schema: schemaVersion(), ID: "engine-" + rand.Text()}
	if err := writeData(dir, mark); err != nil {
		removeErr := os.RemoveAll(dir.Path("data"))
		return "", errors.Join(fmt.Errorf("creating the engine's database: %w", err), removeErr)
	}
	return mark.ID, nil
}

func writeData(dir enginedir.Dir, mark enginedir.DataMark) error {
	if err := os.MkdirAll(dir.Path("data"), 0o700); err != nil {
		return err
	}
	attributes := map[string]enums.IndexedValueType{}
	for _, name := range run.Attributes() {
		attributes[name] = enums.INDEXED_VALUE_TYPE_KEYWORD
	}
	namespace, err := schema.NewNamespaceConfig(clusterName, enginedir.Namespace, false, attributes)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(7 * 24 * time.Hour)
	if err := schema.SetupSchema(database(dir)); err != nil {
		return err
	}
	if err := schema.CreateNamespaces(database(dir), namespace); err != nil {
		return err
	}
	data, err := json.Marshal(mark)
	if err != nil {
		return err
	}
	return dir.Write(filepath.Join("data", "format.json"), data)
}
