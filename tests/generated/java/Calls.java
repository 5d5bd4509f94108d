import java.util.List;
import java.util.Map;
import scorewell.ApiClient;
import scorewell.ApiException;
import scorewell.api.DatasetsApi;
import scorewell.api.DatasetsApi.*;
import scorewell.api.MetricsAndSplitsApi;
import scorewell.api.MetricsAndSplitsApi.*;
import scorewell.api.SearchApi;
import scorewell.api.SearchApi.*;
import scorewell.model.*;

/** Prints what typed calls to the server at this URL return. */
public class Calls {
    static final ApiClient client = new ApiClient();

    static ClassificationBundle classify(ClassificationRequest rows) throws ApiException {
        var call = APIClassificationMetricsRequest.newBuilder().classificationRequest(rows).build();
        return new MetricsAndSplitsApi(client).classificationMetrics(call);
    }

    public static void main(String[] arguments) throws Exception {
        client.updateBaseUri(arguments[0]);
        long even = 1L << 53, odd = even + 1;
        long[] y = {even, even, odd, odd};

        double[] scores = {0.1, 0.5, 0.5000000001, 0.9};
        var binary = classify(new ClassificationRequest().yTrue(y).yScore(scores).posLabel(odd).threshold(scores[2]));
        System.out.println("positive label: " + (Long) binary.getPosLabel().getActualInstance());
        System.out.println("threshold: " + binary.getThreshold());
        System.out.println("every row is right: " + (binary.getMetrics().get("accuracy") == 1));
        var thresholds = binary.getCurves().getRoc().getThresholds();
        System.out.println("first ROC threshold is null: " + (thresholds.get(0) == null));

        double[][] matrix = {{0.8, 0.1, 0.1}, {0.1, 0.8, 0.1}, {0.1, 0.8, 0.1}};
        var named = classify(new ClassificationRequest().yTrue(List.of("007", "1", "true")).yScore(matrix));
        System.out.println("text label: " + (String) named.getLabels().get(0).getActualInstance());
        System.out.println("accuracy of a matrix: " + named.getMetrics().get("accuracy"));

        var cv = new Cv().strategy(SplitterName.SPLITTER_KFOLD).nSplits(2L).shuffle(true).randomState((1L << 32) - 1);
        var folds = APISplitsRequest.newBuilder().splitsRequest(new SplitsRequest().y(y).cv(cv)).build();
        var splits = new MetricsAndSplitsApi(client).splits(folds);
        System.out.println("seed: " + splits.getCv().getRandomState());
        System.out.println("rows in a test fold: " + splits.getSplits().get(0).getTest().size());

        var searches = new SearchApi(client);
        var search = new SearchRequest().X(new double[][] {{0}, {1}, {8}, {9}}).y(y).cv(2)
                .estimator(new Estimator().name(EstimatorName.ESTIMATOR_GAUSSIAN_NB))
                .paramGrid(Map.of("var_smoothing", List.of(0.1000000001)))
                .scoring(List.of(ScoreName.SCORE_ACCURACY));
        var id = searches.submitSearch(APISubmitSearchRequest.newBuilder().searchRequest(search).build()).getId();
        var result = searches.getSearch(APIGetSearchRequest.newBuilder().id(id).waitSeconds(120.0).build()).getResult();
        System.out.println("best: " + result.getBestParams().get("var_smoothing"));
        var newRows = new PredictRequest().X(new double[][] {{9}});
        var prediction = searches.predict(APIPredictRequest.newBuilder().id(id).predictRequest(newRows).build());
        System.out.println("predicted: " + ((List<?>) prediction.getyPred()).get(0));

        var upload = APIUploadDatasetRequest.newBuilder().body("truth,guess\na,a\nb,a\n").build();
        var dataset = new DatasetsApi(client).uploadDataset(upload);
        var append = APIAppendRowsRequest.newBuilder().id(dataset.getId()).body("truth,guess\na,a\nb,b\n").build();
        System.out.println("rows after an append: " + new DatasetsApi(client).appendRows(append).getnRows());
        var columns = classify(new ClassificationRequest().dataset(dataset.getId()).yTrue("truth").yPred("guess"));
        System.out.println("accuracy of columns: " + columns.getMetrics().get("accuracy"));

        try {
            classify(new ClassificationRequest().yTrue(y).yPred(List.of(odd)));
        } catch (ApiException refusal) {
            var problem = client.getObjectMapper().readValue(refusal.getResponseBody(), Problem.class);
            System.out.println("refused: " + problem.getStatus() + " " + problem.getErrors().get(0).getPointer());
        }
    }
}
