from nmt_nas.api.translator import Translator as Translator
