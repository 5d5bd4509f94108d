import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import scorewell.ApiClient;
import scorewell.ApiException;
import scorewell.api.DecisionsApi;
import scorewell.api.DecisionsApi.*;
import scorewell.api.MetricsAndSplitsApi;
import scorewell.api.MetricsAndSplitsApi.*;
import scorewell.api.SearchApi;
import scorewell.api.SearchApi.*;
import scorewell.model.*;

public class Main {
    public static void main(String[] arguments) throws Exception {
        var client = new ApiClient();
        client.updateBaseUri(arguments[0]);
        var metrics = new MetricsAndSplitsApi(client);
        var searches = new SearchApi(client);

        var y = IntStream.range(0, 30).mapToObj(row -> List.of("cat", "dog", "owl").get(row / 10)).toList();
        var x = IntStream.range(0, 30).mapToObj(row -> List.of(row + 8 * Math.sin(row), Math.cos(row))).toList();

        var folds = new SplitsRequest().y(y).cv(new Cv().strategy(SplitterName.SPLITTER_STRATIFIED_KFOLD).nSplits(5L));
        var splits = metrics.splits(APISplitsRequest.newBuilder().splitsRequest(folds).build());
        System.out.println("first test fold: " + splits.getSplits().get(0).getTest());

        var search = new SearchRequest().X(x).y(y).returnPredictions(true)
                .estimator(new Estimator().name(EstimatorName.ESTIMATOR_LOGISTIC_REGRESSION))
                .paramGrid(Map.of("C", List.of(0.1, 1.0)));
        var id = searches.submitSearch(APISubmitSearchRequest.newBuilder().searchRequest(search).build()).getId();
        var job = searches.getSearch(APIGetSearchRequest.newBuilder().id(id).waitSeconds(120.0).build());
        System.out.println("search: " + job.getStatus() + " " + job.getResult().getBestParams());

        var predictions = searches.searchPredictions(APISearchPredictionsRequest.newBuilder().id(id).build());
        var rows = new ClassificationRequest().yTrue(y).yScore(predictions.getyScore());
        var call = APIClassificationMetricsRequest.newBuilder().classificationRequest(rows).build();
        for (var each : metrics.classificationMetrics(call).getPerClass()) {
            System.out.println("recall of " + each.getLabel().getActualInstance() + ": " + each.getRecall());
        }

        // The new model may replace the current one only if it is shown to lose at most 0.01 of AUC.
        var truth = IntStream.range(0, 200).mapToObj(row -> row % 2).toList();
        var current = IntStream.range(0, 200).mapToObj(row -> 0.3 + 0.1 * (row % 2) + 0.2 * Math.sin(row)).toList();
        var next = IntStream.range(0, 200).mapToObj(row -> 0.3 + 0.3 * (row % 2) + 0.2 * Math.cos(row)).toList();
        var release = new GateRequest().yTrue(truth).baseline("current")
                .putModelsItem("current", new ModelOutputs().yScore(current))
                .putModelsItem("new", new ModelOutputs().yScore(next))
                .rules(List.of(new Rule().metric(MetricName.METRIC_ROC_AUC).maxDegradation(0.01)));
        var gate = new DecisionsApi(client).gate(APIGateRequest.newBuilder().gateRequest(release).build());
        System.out.println("gate: " + gate.getVerdict());

        // Plain F1 needs two classes, so this is refused. The exception holds the Problem as text.
        rows.metrics(List.of(ClassificationName.CLASSIFICATION_F1));
        try {
            metrics.classificationMetrics(call);
        } catch (ApiException refusal) {
            for (var fault : client.getObjectMapper().readValue(refusal.getResponseBody(), Problem.class).getErrors()) {
                System.out.println("refused at " + fault.getPointer() + ": " + fault.getDetail());
            }
        }
    }
}
