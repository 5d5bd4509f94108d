package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"net/http"
	"os"

	scorewell "example/generated"
)

func must[Reply any](reply Reply, _ *http.Response, err error) Reply {
	if err != nil {
		log.Fatal(err)
	}
	return reply
}

func main() {
	config := scorewell.NewConfiguration()
	config.Servers = scorewell.ServerConfigurations{{URL: os.Args[1]}}
	client, ctx := scorewell.NewAPIClient(config), context.Background()
	metrics, searches := client.MetricsAndSplitsAPI, client.SearchAPI

	x, y := make([][]float64, 30), make([]string, 30)
	for row := range y {
		x[row] = []float64{float64(row) + 8*math.Sin(float64(row)), math.Cos(float64(row))}
		y[row] = []string{"cat", "dog", "owl"}[row/10]
	}

	cv := scorewell.NewCv(scorewell.SPLITTER_STRATIFIED_KFOLD)
	cv.SetNSplits(5)
	splits := must(metrics.Splits(ctx).SplitsRequest(scorewell.SplitsRequest{Y: y, Cv: *cv}).Execute())
	fmt.Println("first test fold:", splits.Splits[0].Test)

	search := scorewell.SearchRequest{X: x, Y: y, ParamGrid: map[string][]float64{"C": {0.1, 1}}}
	search.SetEstimator(*scorewell.NewEstimator(scorewell.ESTIMATOR_LOGISTIC_REGRESSION))
	search.SetReturnPredictions(true)
	id := must(searches.SubmitSearch(ctx).SearchRequest(search).Execute()).Id
	job := must(searches.GetSearch(ctx, id).Wait(120).Execute())
	fmt.Println("search:", job.Status, job.GetResult().BestParams)

	predictions := must(searches.SearchPredictions(ctx, id).Execute())
	rows := scorewell.ClassificationRequest{YTrue: y, YScore: predictions.YScore}
	for _, each := range must(metrics.ClassificationMetrics(ctx).ClassificationRequest(rows).Execute()).PerClass {
		fmt.Printf("recall of %s: %v\n", *each.GetLabel().Primitive.String, each.GetRecall())
	}

	// Plain F1 needs two classes, so this is refused. The error holds the Problem.
	rows.Metrics = []scorewell.ClassificationName{scorewell.CLASSIFICATION_F1}
	_, _, err := metrics.ClassificationMetrics(ctx).ClassificationRequest(rows).Execute()
	var refusal *scorewell.GenericOpenAPIError
	if errors.As(err, &refusal) {
		for _, fault := range refusal.Model().(scorewell.Problem).Errors {
			fmt.Printf("refused at %s: %s\n", fault.Pointer, fault.Detail)
		}
	}
}
