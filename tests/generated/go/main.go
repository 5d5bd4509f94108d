// Uses a generated client. "calls URL" prints what typed calls return; "echo FOLDER" reads saved replies into their
// types and writes them back.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	api "example/generated"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[Reply any](reply Reply, _ *http.Response, err error) Reply {
	check(err)
	return reply
}

func calls(url string) {
	config := api.NewConfiguration()
	config.Servers = api.ServerConfigurations{{URL: url}}
	client, ctx := api.NewAPIClient(config), context.Background()
	classify := func(rows api.ClassificationRequest) (*api.ClassificationBundle, *http.Response, error) {
		return client.MetricsAndSplitsAPI.ClassificationMetrics(ctx).ClassificationRequest(rows).Execute()
	}
	var even, odd int64 = 1 << 53, 1<<53 + 1
	y := []int64{even, even, odd, odd}

	rows := api.ClassificationRequest{YTrue: y, YScore: []float64{0.1, 0.5, 0.5000000001, 0.9}, PosLabel: odd}
	rows.SetThreshold(0.5000000001)
	binary := must(classify(rows))
	fmt.Println("positive label:", *binary.GetPosLabel().Primitive.Int64)
	fmt.Println("threshold:", binary.GetThreshold())
	fmt.Println("every row is right:", *binary.Metrics["accuracy"] == 1)
	fmt.Println("first ROC threshold is null:", binary.Curves.GetRoc().Thresholds[0] == nil)

	matrix := [][]float64{{0.8, 0.1, 0.1}, {0.1, 0.8, 0.1}, {0.1, 0.8, 0.1}}
	named := must(classify(api.ClassificationRequest{YTrue: []string{"007", "1", "true"}, YScore: matrix}))
	fmt.Println("text label:", *named.Labels[0].Primitive.String)
	fmt.Println("accuracy of a matrix:", *named.Metrics["accuracy"])

	cv := api.NewCv(api.SPLITTER_KFOLD)
	cv.SetNSplits(2)
	cv.SetShuffle(true)
	cv.SetRandomState(1<<32 - 1)
	splits := must(client.MetricsAndSplitsAPI.Splits(ctx).SplitsRequest(api.SplitsRequest{Y: y, Cv: *cv}).Execute())
	fmt.Println("seed:", splits.Cv.GetRandomState())
	fmt.Println("rows in a test fold:", len(splits.Splits[0].Test))

	search := api.SearchRequest{X: [][]float64{{0}, {1}, {8}, {9}}, Y: y, Cv: 2}
	search.SetEstimator(*api.NewEstimator(api.ESTIMATOR_GAUSSIAN_NB))
	search.ParamGrid = map[string][]float64{"var_smoothing": {0.1000000001}}
	search.Scoring = []api.ScoreName{api.SCORE_ACCURACY}
	id := must(client.SearchAPI.SubmitSearch(ctx).SearchRequest(search).Execute()).Id
	result := must(client.SearchAPI.GetSearch(ctx, id).Wait(120).Execute()).GetResult()
	fmt.Println("best:", result.BestParams["var_smoothing"])
	newRows := api.PredictRequest{X: [][]float64{{9}}}
	_, response, err := client.SearchAPI.Predict(ctx, id).PredictRequest(newRows).Execute()
	check(err)
	// As the guide advises for labels that a float64 cannot hold.
	var exact struct {
		YPred []int64 `json:"y_pred"`
	}
	check(json.NewDecoder(response.Body).Decode(&exact))
	fmt.Println("predicted:", exact.YPred[0])

	dataset := must(client.DatasetsAPI.UploadDataset(ctx).Body("truth,guess\na,a\nb,a\n").Execute())
	appended := must(client.DatasetsAPI.AppendRows(ctx, dataset.Id).Body("truth,guess\na,a\nb,b\n").Execute())
	fmt.Println("rows after an append:", appended.NRows)
	columns := api.ClassificationRequest{YTrue: "truth", YPred: "guess"}
	columns.SetDataset(dataset.Id)
	fmt.Println("accuracy of columns:", *must(classify(columns)).Metrics["accuracy"])

	_, _, err = classify(api.ClassificationRequest{YTrue: y, YPred: []int64{odd}})
	var refusal *api.GenericOpenAPIError
	if errors.As(err, &refusal) {
		problem := refusal.Model().(api.Problem)
		fmt.Println("refused:", problem.Status, problem.Errors[0].Pointer)
	}
}

func echo(folder string) {
	paths, err := filepath.Glob(filepath.Join(folder, "*.json"))
	check(err)
	for _, path := range paths {
		reply := map[string]any{
			"Bundle":               &api.Bundle{},
			"Catalog":              &api.Catalog{},
			"ClassificationBundle": &api.ClassificationBundle{},
			"Comparisons":          &api.Comparisons{},
			"Gate":                 &api.Gate{},
			"Job":                  &api.Job{},
			"OutOfFold":            &api.OutOfFold{},
			"Problem":              &api.Problem{},
			"RegressionBundle":     &api.RegressionBundle{},
			"ForecastBundle":       &api.ForecastBundle{},
			"Splits":               &api.Splits{},
			"ThresholdChoice":      &api.ThresholdChoice{},
		}[strings.Split(filepath.Base(path), ".")[0]]
		text, err := os.ReadFile(path)
		check(err)
		check(json.Unmarshal(text, reply))
		text, err = json.Marshal(reply)
		check(err)
		check(os.WriteFile(path, text, 0o600))
	}
}

func main() {
	map[string]func(string){"calls": calls, "echo": echo}[os.Args[1]](os.Args[2])
}
