from nmt_nas.translation.data import ModelData


def load_training_data(folder, settings):
    return ModelData(folder, settings.data_request).for_training()
